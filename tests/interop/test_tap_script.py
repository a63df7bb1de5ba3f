"""The script under a real Node, with small programs in place of Kimi Code."""

import json
import os
import signal
import subprocess

import pytest
from processes import wait_until
from tapping import NODE, TAP, recorders, settled

# A server and its client in one process. `post` gives the length of the answer.
PRELUDE = """
import http from 'node:http';
import zlib from 'node:zlib';
import {once} from 'node:events';
let answer = (request, response) => response.end('{"id": "reply"}');
const server = http.createServer((request, response) => request.resume().on('end', () => answer(request, response)));
await once(server.listen(0, '127.0.0.1').unref(), 'listening');
const CHAT = '/v1/chat/completions';
const call = (text) => ({model: 'm', messages: [text], prompt_cache_key: 's'});
const post = (path, body, more) => fetch(`http://127.0.0.1:${server.address().port}${path}`,
    {method: 'POST', body: JSON.stringify(body), ...more}).then((response) => response.text());
"""


def start(user, program, *launcher):
    command = [*TAP, *launcher, NODE, "--input-type=module", "-e", PRELUDE + program]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=user, env={"HOME": str(user)}, text=True, **pipes)


def run(user, program):
    process = start(user, program)
    assert (process.communicate(timeout=60), process.returncode) == (("", ""), 0)
    return settled(user)


def test_only_calls_to_a_model_are_kept(tmp_path):
    program = """
        await post('/api/oauth/token', {refresh_token: 'secret'});
        await post('/mcp/v1/messages', {jsonrpc: '2.0', method: 'tools/call'});
        await post('/coding/v1/tools', {method: 'search', params: {}});
        await post(CHAT + '?key=secret', call('kept'));
        await post('/coding/v1/tools', {method: 'chat_title', params: {chat_content: 'kept'}});
    """
    captures = run(tmp_path, program)
    assert [(c.facts["protocol"], c.session) for c in captures] == [("openai_chat", "s"), ("title", "s")]
    assert "secret" not in repr(captures)


def test_the_scripts_path_can_hold_any_character(tmp_path):
    user = tmp_path / "a 'b' \"c\" \\ $d é"
    user.mkdir()
    assert len(run(user, "await post(CHAT, call(''));")) == 1


def test_how_a_call_ended(tmp_path):
    program = """
        const fails = (promise) => promise.then(() => process.exit(1), () => {});
        for (const reason of [undefined, 'a string', new Error('by the user')]) {
            const controller = new AbortController();
            answer = () => controller.abort(reason);
            await fails(post(CHAT, call('cancelled'), {signal: controller.signal}));
        }
        answer = (request, response) => response.write('data: {"id": "cut"}\\n\\n', () => request.socket.end());
        await fails(post(CHAT, call('cut')));
        const url = `http://127.0.0.1:${server.address().port}${CHAT}`;
        server.close().closeAllConnections();
        await fails(fetch(url, {method: 'POST', body: '{}'}));
    """
    *cancelled, cut, refused = (capture.facts for capture in run(tmp_path, program))
    assert [facts["outcome"] for facts in cancelled] == ["cancelled"] * 3
    assert (cut["response_id"], cut["outcome"]) == ("cut", {"failed": "UND_ERR_SOCKET: other side closed"})
    assert "ECONNREFUSED" in refused["outcome"]["failed"]


@pytest.mark.parametrize(("encoding", "packer"), [("br", "BrotliCompress"), ("zstd", "ZstdCompress"), ("gzip", "Gzip")])
def test_a_compressed_stream_is_kept_whole_or_as_far_as_it_came(tmp_path, encoding, packer):
    text = "".join(f'data: {{"id": "{number}"}}\n\n' for number in range(3000))
    program = f"""
        for (const isCut of [false, true]) {{
            answer = (request, response) => {{
                const packer = zlib.create{packer}();
                packer.pipe(response.setHeader('content-encoding', '{encoding}'));
                packer.write(Array.from({{length: 3000}}, (_, n) => `data: {{"id": "${{n}}"}}\\n\\n`).join(''));
                packer.flush(() => isCut ? setTimeout(() => request.socket.end(), 100) : packer.end());
            }};
            await post(CHAT, call('')).catch(() => {{}});
        }}
    """
    assert [capture.response.decode() for capture in run(tmp_path, program)] == [text, text]


def test_a_stopped_recorder_costs_bounded_memory_and_keeps_nothing_alive(tmp_path):
    program = """
        console.log('ready');
        await once(process.stdin.resume(), 'end');
        for (let n = 0; n < 60; n++) await post(CHAT, call('x'.repeat(4e6)));
        (await import('node:v8')).setFlagsFromString('--expose-gc');
        const collect = (await import('node:vm')).runInNewContext('gc');
        for (let n = 0; n < 3; n++) await new Promise((done) => setTimeout(done, 50)).then(() => collect());
        console.log(process.memoryUsage().arrayBuffers);
    """
    process = start(tmp_path, program)
    assert process.stdout.readline() == "ready\n"
    (recorder,) = recorders(tmp_path)
    os.kill(recorder, signal.SIGSTOP)
    try:
        process.stdin.close()
        assert int(process.stdout.readline()) < 100e6
        assert process.wait(60) == 0
    finally:
        os.kill(recorder, signal.SIGCONT)
    assert "fell behind" in process.stderr.read()


def test_two_taps_at_once(tmp_path):
    programs = [f"for (let n = 0; n < 40; n++) await post(CHAT, call('{name}' + n));" for name in "ab"]
    for process in [start(tmp_path, program) for program in programs]:
        assert process.communicate(timeout=60) == ("", "")
    texts = sorted(json.loads(capture.request)["messages"][0] for capture in settled(tmp_path))
    assert texts == sorted(f"{name}{number}" for name in "ab" for number in range(40))


def test_a_program_that_outlives_the_command_still_starts(tmp_path):
    later = ["/bin/sh", "-c", 'exec 3<&0; (read -r _ <&3; exec "$@") &', "sh"]
    process = start(tmp_path, "console.log(await post(CHAT, call('late')));", *later)
    wait_until(lambda: process.poll() == 0 and not recorders(tmp_path), "the recorder to end")
    output, errors = process.communicate("\n", timeout=60)
    assert json.loads(output) == {"id": "reply"}
    assert "not all was captured" in errors
