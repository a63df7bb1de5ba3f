"""What `tap` keeps of the real Kimi Code is what the provider got and sent, byte for byte."""

import json
import os
import signal
import ssl
import subprocess

import pytest
import single_executable
from kimi_code import KEY, Kimi
from mock_provider import CANARY, MockProvider, prompt
from processes import wait_until
from servers import bridge, configure
from tapping import (
    NODE,
    TAP,
    assert_exact,
    assert_no_key,
    cancel_and_compact,
    recorders,
    settled,
    stalled,
    tapped,
)
from tools import KIMI_VERSIONS


@pytest.mark.parametrize("version", KIMI_VERSIONS)
def test_a_whole_story_is_kept_exactly(tmp_path, version, capfd):
    kimi = tapped(Kimi(tmp_path / "a user's home é", version))
    kimi.ask("tools", "one")
    kimi.ask("subagent-parallel", "two", "--continue")
    kimi.ask("retry", "three", "--continue")
    cancel_and_compact(kimi)
    with stalled(kimi, "killed", "--continue") as process:
        process.kill()
        assert process.wait() == -signal.SIGKILL

    captures = assert_exact(kimi)
    assert kimi.mock.requests["compaction"] == 1
    assert {capture.session for capture in captures} == kimi.sessions()
    ends = [(capture.facts["status"], capture.facts["outcome"]) for capture in captures]
    odd = [(429, "complete"), (500, "complete"), (200, "cancelled"), (200, "unfinished")]
    assert [end for end in ends if end != (200, "complete")] == odd
    outputs = [capture.facts["tokens"]["output"] for capture in captures if capture.facts["tokens"]]
    assert sorted(outputs) == sorted(call.usage.output for call in kimi.mock.ledger)
    assert "warning" not in capfd.readouterr().err
    assert CANARY not in bridge(kimi.user, "export", "--stdout", "--signals=logs,metrics,traces")


@pytest.mark.parametrize("version", KIMI_VERSIONS)
def test_each_protocol_over_tls_and_gzip(tmp_path, version):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mock -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    kimi = tapped(Kimi(tmp_path, version, mock=MockProvider(tls, gzip=True)))
    kimi.env["NODE_EXTRA_CA_CERTS"] = str(certificate)
    for model in ("small", "anthropic", "responses"):
        kimi.ask("echo", model, "--model", model)
    with stalled(kimi, "cut", "--continue"):
        pass

    *whole, cut = assert_exact(kimi)
    assert [c.facts["protocol"] for c in whole[::2]] == ["openai_chat", "anthropic", "openai_responses"]
    assert {capture.session for capture in whole} == kimi.sessions()
    assert (cut.facts["encoding"], cut.facts["outcome"]) == ("gzip", "unfinished")
    for capture, call in zip(whole, kimi.mock.ledger, strict=True):
        tokens = {"input": call.usage.inputOther, "output": call.usage.output, "cache_read": call.usage.inputCacheRead}
        assert capture.facts["tokens"] == {**tokens, "cache_creation": 0}
        assert f'"messageId":"{capture.facts["response_id"]}"' in kimi.wire()


@pytest.mark.parametrize("version", KIMI_VERSIONS)
def test_through_a_proxy_for_which_kimi_code_has_a_client_of_its_own(tmp_path, version):
    kimi = tapped(Kimi(tmp_path, version))
    config = kimi.home / "config.toml"
    config.write_text(config.read_text().replace(kimi.mock.url, "http://provider.test"))
    kimi.env["HTTP_PROXY"] = kimi.mock.url
    kimi.ask("echo", "proxied")
    assert {capture.facts["url"] for capture in assert_exact(kimi)} == {"http://provider.test/v1/chat/completions"}


def test_a_key_that_is_quoted_back_is_not_kept(tmp_path):
    kimi = tapped(Kimi(tmp_path))
    kimi.env["KIMI_CODE_CUSTOM_HEADERS"] = "X-Gateway: hunter2"
    for model in ("big", "anthropic"):
        assert kimi.start("--model", model, "-p", prompt("wrong-key", model)).wait(90) != 0
    captures = settled(tmp_path)
    assert [KEY.encode() in exchange.response for exchange in kimi.mock.exchanges] == [True, True]
    assert [b"(hidden)" in capture.response for capture in captures] == [True, True]
    assert b"hunter2" in kimi.mock.exchanges[0].response
    assert_no_key(kimi)
    assert_no_key(kimi, "hunter2")


LAUNCHERS = {
    "none": [],
    "shell": ["sh", "-c", '"$@"; exit $?', "sh"],
    "node": ["node", "-e", "child_process.spawnSync(process.argv[1], process.argv.slice(2), {stdio: 'inherit'})"],
    "npx": ["sh", "-c", 'exec npx --offline --no-update-notifier -- kimi "$@"'],
}


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_the_agents_programs_see_the_environment_as_it_was(tmp_path, launcher):
    kimi = Kimi(tmp_path)
    if launcher != "none":
        kimi.env["NODE_OPTIONS"] = "--max-old-space-size=2048"
    (kimi.project / "node_modules").symlink_to(kimi.program.parents[1])
    kimi.launcher = LAUNCHERS[launcher]
    kimi.ask("environment", "alone")
    alone = sorted((kimi.project / "environment.txt").read_text().splitlines())
    kimi.mock.exchanges.clear()
    kimi.launcher = [*TAP, *LAUNCHERS[launcher]]
    kimi.ask("environment", "tapped", "--continue")
    assert sorted((kimi.project / "environment.txt").read_text().splitlines()) == alone
    assert_exact(kimi)


def test_a_single_executable_that_starts_itself_again(tmp_path):
    """As Kimi Code's own does after an update."""
    kimi = tapped(Kimi(tmp_path))
    (tmp_path / "load.cjs").write_text(f"import({json.dumps(str(kimi.program.resolve()))});")
    script = f"""
        if (process.env.AGAIN) require('module').createRequire({json.dumps(str(tmp_path / "main.js"))})('./load.cjs');
        else require('child_process')
            .spawn(process.execPath, process.argv.slice(2), {{stdio: 'inherit', env: {{...process.env, AGAIN: '1'}}}})
            .on('exit', process.exit);
    """
    kimi.program = tmp_path / "kimi"
    kimi.env |= single_executable.build(NODE, script, kimi.program)
    kimi.ask("environment", "single")
    assert len(assert_exact(kimi)) == 2
    assert "NODE_OPTIONS" not in (kimi.project / "environment.txt").read_text()


def test_an_excluded_repository_is_not_captured_from_anywhere(tmp_path, capfd):
    kimi = tapped(Kimi(tmp_path))
    kimi.git("init", "-q")
    kimi.git("commit", "-q", "--allow-empty", "-m", "First")
    kimi.ask("plain", "before")
    (private,) = kimi.sessions()
    assert_exact(kimi)

    configure(tmp_path, f"exclude = [{json.dumps(str(kimi.project))}]")
    kimi.ask("plain", "inside")
    kimi.ask("plain", "worktree", "-w", "side")
    kimi.project = tmp_path / "public"
    kimi.project.mkdir()
    kimi.start("--session", private, "-p", prompt("plain", "resumed")).wait(90)
    assert settled(tmp_path) == []

    kimi.mock.exchanges.clear()
    kimi.ask("echo", "public")
    assert len(assert_exact(kimi)) == 2
    assert "not captured" not in capfd.readouterr().err


def test_one_server_for_an_excluded_directory_and_another(tmp_path):
    kimi = Kimi(tmp_path)
    public = tmp_path / "public"
    public.mkdir()
    configure(tmp_path, f"exclude = [{json.dumps(str(kimi.project))}]")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([*TAP, kimi.program, "acp"], cwd=tmp_path, env=kimi.env, text=True, **pipes)

    def ask(method, **params):
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=server.stdin, flush=True
        )
        return next(reply for reply in map(json.loads, server.stdout) if "method" not in reply)["result"]

    try:
        ask("initialize", protocolVersion=1, clientCapabilities={})
        sessions = [ask("session/new", cwd=str(cwd), mcpServers=[])["sessionId"] for cwd in (kimi.project, public)]
        for session in sessions:
            ask("session/prompt", sessionId=session, prompt=[{"type": "text", "text": prompt("plain", "served")}])
    finally:
        server.kill()
    _, allowed = kimi.mock.exchanges
    assert [(capture.session, capture.request) for capture in settled(tmp_path)] == [(sessions[1], allowed.request)]


def test_kimi_code_goes_on_when_the_recorder_is_killed(tmp_path, capfd):
    kimi = tapped(Kimi(tmp_path))
    kimi.env["TMPDIR"] = str(tmp_path)
    with stalled(kimi, "one") as process:
        (recorder,) = recorders(tmp_path)
        os.kill(recorder, signal.SIGKILL)
        (capture,) = assert_exact(kimi)
        assert capture.facts["outcome"] == "unfinished"
        process.send_signal(signal.SIGINT)
        status = process.wait(30)
    assert "not all was captured" in capfd.readouterr().err
    kimi.launcher = []
    alone = kimi.start("-p", prompt("stall", "two"))
    wait_until(lambda: kimi.mock.requests["stall:two"], "the request")
    alone.send_signal(signal.SIGINT)
    assert alone.wait(30) == status


def test_a_full_disk_is_reported_at_the_end(tmp_path, capfd):
    kimi = Kimi(tmp_path)
    state = tmp_path / ".local/state/kimi-otel"
    state.mkdir(parents=True)
    small_disk = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=24k none "$0" && exec "$@"', str(state)]
    kimi.launcher = [*small_disk, *TAP]
    kimi.ask("echo", "full")
    settled(tmp_path)
    assert len(kimi.mock.ledger) == 2
    errors = capfd.readouterr().err
    assert "2 request(s) were not captured" in errors
    assert "disk is full" in errors
