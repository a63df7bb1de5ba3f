// Makes calls as an agent does, and prints how many milliseconds each took. Arguments: URL, first call, count.
// The context stays at 400 KB: each call adds a message of 2 KB, and the oldest one goes.
const [url, first, count] = [process.argv[2], ...process.argv.slice(3).map(Number)];
const MESSAGES = 200;
// An agent waits far longer between calls, for the model and its tools.
const PAUSE_MS = 15;

function randoms(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return (below) => ((state = (Math.imul(state, 1664525) + 1013904223) | 0) >>> 8) % below;
}

const letter = randoms(0);
const word = () => String.fromCharCode(...Array.from({ length: 2 + letter(7) }, () => 97 + letter(26)));
const words = Array.from({ length: 5000 }, word);

function message(number) {
  const random = randoms(number);
  let content = '';
  while (content.length < 1970) content += `${words[random(words.length)]} `;
  return { role: 'user', content };
}

const history = Array.from({ length: first + count + MESSAGES }, (_, number) => message(number));
const times = [];
for (let call = first; call < first + count; call++) {
  const messages = history.slice(call, call + MESSAGES);
  const body = JSON.stringify({ model: 'kimi-k2.5', prompt_cache_key: 'session', messages });
  const began = performance.now();
  await (await fetch(url, { method: 'POST', body })).text();
  times.push(performance.now() - began);
  await new Promise((done) => setTimeout(done, PAUSE_MS));
}
console.log(JSON.stringify(times));
