// Node loads this before Kimi Code, under `kimi-otel tap`. It copies what Node reports of calls to a
// model to the recorder's socket, in the frames of frames.rs. It is never in a request's path, never
// waits for the recorder while Kimi Code runs, and lets no error out.
'use strict';

const VARIABLE = 'KIMI_OTEL_TAP';
const [HELLO, BEGIN, SENT, HEADERS, RECEIVED, END] = [0, 1, 2, 3, 4, 5];
const HEAD_BYTES = 17;
const MOST_WAITING_BYTES = 64 << 20;
const MOST_MS_AT_EXIT = 100;

const guarded = (work) => (message) => {
  try {
    work(message);
  } catch (_) {
    // Nothing of ours is worth disturbing Kimi Code for.
  }
};

guarded(() => {
  if (process.env[VARIABLE]) main(JSON.parse(process.env[VARIABLE]));
})();

function main(settings) {
  const fs = require('fs');
  const channels = require('diagnostics_channel');
  const on = (name, work) => channels.subscribe(name, guarded(work));
  const leaveEnvironment = environment(settings, on);
  // Any other program may be a launcher, until it calls a model itself.
  guarded(() => isKimiCode(fs) && leaveEnvironment())();
  const send = connect(fs, settings.address);
  send(HELLO, 0, JSON.stringify({ node: process.version }));

  const ids = new WeakMap();
  let count = 0;
  const pass = (kind, request, payload) => {
    if (ids.has(request) && !send(kind, ids.get(request), payload)) ids.delete(request);
  };
  on('undici:request:create', ({ request }) => {
    const path = request.path.split('?')[0];
    if (request.method !== 'POST' || !settings.paths.some((end) => path.endsWith(end))) return;
    leaveEnvironment();
    ids.set(request, ++count);
    // A request to a proxy has the whole URL for its path.
    const url = path.startsWith('/') ? new URL(request.origin).origin + request.path : request.path;
    const home = process.env.KIMI_CODE_HOME;
    pass(BEGIN, request, JSON.stringify({ url, headers: texts(request.headers), cwd: cwd(), home }));
  });
  on('undici:request:bodyChunkSent', ({ request, chunk }) => pass(SENT, request, chunk));
  on('undici:request:headers', ({ request, response }) => {
    if (!ids.has(request)) return;
    pass(HEADERS, request, JSON.stringify({ status: response.statusCode, headers: texts(response.headers) }));
  });
  on('undici:request:bodyChunkReceived', ({ request, chunk }) => pass(RECEIVED, request, chunk));
  on('undici:request:trailers', ({ request }) => pass(END, request, 'null'));
  on('undici:request:error', ({ request, error }) => {
    if (!ids.has(request)) return;
    // An abort's reason can be any value.
    const { name, code, message } = Object(error);
    const ownCode = typeof code === 'string' ? code : undefined;
    pass(END, request, JSON.stringify({ name: String(name), code: ownCode, message: String(message || '') }));
  });
}

// Names and values in turn.
function texts(headers) {
  const list = Array.isArray(headers) ? headers : Object.entries(Object(headers)).flat();
  return list.map(String);
}

// It throws once the directory has been deleted.
function cwd() {
  try {
    return process.cwd();
  } catch (_) {
    return undefined;
  }
}

function isKimiCode(fs) {
  const isSingleExecutable = /^kimi/i.test(require('path').basename(process.execPath));
  if (isSingleExecutable) return true;
  // With --eval, the first argument is not what runs.
  if (process.execArgv.some((flag) => /^(-e|-p|-pe|--eval|--print)(=|$)/.test(flag))) return false;
  return /[\\/]kimi-code[\\/]dist[\\/]main\.mjs$/.test(fs.realpathSync(process.argv[1]));
}

// Returns what puts the variables back as they were, so that the agent's programs are not tapped.
function environment({ option, hadOptions }, on) {
  const ours = [VARIABLE, 'NODE_OPTIONS'].map((name) => `${name}=${process.env[name]}`);
  const ownArguments = JSON.stringify(process.argv.slice(2));
  let hasLeft = false;
  // Kimi Code starts itself again, with the same arguments, when it has put an update in place.
  const keepTappingItself = ({ options }) => {
    const given = options.args.slice(options.args[1] === process.argv[1] ? 2 : 1);
    if (options.file !== process.execPath || JSON.stringify(given) !== ownArguments) return;
    options.envPairs = options.envPairs.filter((pair) => !pair.startsWith('NODE_OPTIONS=')).concat(ours);
  };
  return () => {
    if (hasLeft) return;
    hasLeft = true;
    delete process.env[VARIABLE];
    const rest = (process.env.NODE_OPTIONS || '').split(` ${option}`).join('').split(option).join('');
    if (hadOptions || rest) process.env.NODE_OPTIONS = rest;
    else delete process.env.NODE_OPTIONS;
    on('tracing:child_process.spawn:start', keepTappingItself);
  };
}

// Returns what sends a frame, and says false if it had to drop it.
function connect(fs, address) {
  const socket = require('net').connect(address).unref();
  socket.on('error', () => {});
  let waiting = [];
  let waitingBytes = 0;
  let timer = null;
  let pause = 1;
  let hasLost = false;

  // A write that Node has to finish later would keep the process alive, so the descriptor, which
  // does not block, is written directly. Only Windows has none.
  const write = (frame) => {
    if (socket.destroyed) throw new Error('closed');
    if (socket._handle.fd >= 0) return fs.writeSync(socket._handle.fd, frame);
    if (socket.writableLength > 0) return 0;
    socket.write(frame);
    return frame.length;
  };
  const flush = () => {
    let done = 0;
    try {
      for (let bytes; done < waiting.length && (bytes = write(waiting[done])) > 0; pause = 1) {
        waitingBytes -= bytes;
        waiting[done] = waiting[done].subarray(bytes);
        if (waiting[done].length === 0) done += 1;
      }
    } catch (error) {
      if (error.code !== 'EAGAIN') {
        hasLost = hasLost || waiting.slice(done).some((frame) => frame[0] !== HELLO);
        [done, waitingBytes] = [waiting.length, 0];
        socket.destroy();
      }
    }
    if (done > 0) waiting = waiting.slice(done);
    if (waiting.length > 0 && timer === null) {
      timer = setTimeout(guarded(retry), pause).unref();
      pause = Math.min(2 * pause, 500);
    }
  };
  const retry = () => {
    timer = null;
    flush();
  };
  const finish = () => {
    for (let ms = 0; ms < MOST_MS_AT_EXIT && waiting.length > 0; ms += 1) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
      flush();
    }
    if (hasLost || waiting.length > 0) {
      fs.writeSync(2, "warning: kimi-otel's recorder ended or fell behind, so not all was captured\n");
    }
  };
  process.on('exit', guarded(finish));

  return (kind, id, payload) => {
    const bytes = typeof payload === 'string' ? Buffer.from(payload) : payload;
    if (waitingBytes + HEAD_BYTES + bytes.length > MOST_WAITING_BYTES) {
      hasLost = true;
      return false;
    }
    // A copy, since Node uses a chunk's memory again.
    const frame = Buffer.allocUnsafe(HEAD_BYTES + bytes.length);
    frame.writeUInt8(kind, 0);
    frame.writeUInt32LE(id, 1);
    frame.writeBigUInt64LE(BigInt(Date.now()), 5);
    frame.writeUInt32LE(bytes.length, 13);
    frame.set(bytes, HEAD_BYTES);
    waiting.push(frame);
    waitingBytes += frame.length;
    if (timer === null) flush();
    return true;
  };
}
