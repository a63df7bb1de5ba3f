import shutil
import subprocess
import time

import pytest
from kimi_code import Kimi
from mock_provider import CANARY, prompt
from processes import running, wait_until
from servers import TOKEN, billed, billed_tokens, bridge, recorder
from tools import BRIDGE, ROOT


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json", "grpc"])
def test_the_collector_gets_what_the_provider_billed(story, protocol):
    collector, ledger = story.collectors[protocol], story.kimi.mock.ledger
    assert collector.usage() == billed(ledger)
    assert collector.tokens() == billed_tokens(ledger)

    calls = collector.calls()
    assert {call["query_source"] for call in calls} == {"main", "subagent", "auxiliary"}
    in_fork = sorted(call["output_tokens"] for call in calls if call["session.id"] == story.fork)
    assert in_fork == [call.usage.output for call in ledger[story.calls_before_compaction - 1 :]]
    assert sum(span["name"].startswith("chat ") for span in collector.items("Spans", "spans")) == len(ledger)
    assert CANARY not in collector.file.read_text()


def test_the_ci_recipe_delivers_all_usage_of_a_run_killed_during_a_tool(tmp_path):
    kimi = Kimi(tmp_path / "user")
    kimi.ask("echo", "finished")
    process = kimi.start("-p", prompt("sleep", "killed"))
    try:
        wait_until(lambda: "sleep 20" in kimi.wire(), "the tool to start")
    finally:
        process.kill()
        process.wait()
    with recorder(tmp_path) as collector:
        bridge(kimi.user, "export", "--final", OTEL_EXPORTER_OTLP_ENDPOINT=collector.http, KIMI_OTEL_TOKEN=TOKEN)
    assert len(kimi.mock.ledger) == 3
    assert collector.usage() == billed(kimi.mock.ledger)


def test_it_polls_when_watches_run_out(tmp_path, capfd):
    cases, home = ROOT / "fixtures" / "cases", tmp_path / ".kimi-code"
    shutil.copytree(cases / "a-requests" / "home", home)
    # The limit is that of a user namespace of its own.
    limited = [shutil.which("unshare"), "-r", "/bin/sh", "-c", 'echo 1 >/proc/sys/user/max_inotify_watches; exec "$@"']
    with recorder(tmp_path, token=None) as collector:
        with running(*limited, "sh", BRIDGE, "run", "--endpoint", collector.http, home=tmp_path):
            wait_until(collector.calls, "the first call")
            time.sleep(0.5)
            shutil.copytree(cases / "c-alias-rebound" / "home" / "sessions", home / "sessions", dirs_exist_ok=True)
            wait_until(lambda: len(collector.calls()) == 3, "the new session's calls")
        assert "limit on watches" in capfd.readouterr().err


def test_doctor_tells_each_mistake_apart(tmp_path):
    (tmp_path / ".kimi-code").mkdir()

    def doctor(endpoint, *flags, token=TOKEN):
        env = {"HOME": str(tmp_path), "KIMI_OTEL_TOKEN": token}
        done = subprocess.run(
            [BRIDGE, "doctor", "--endpoint", endpoint, *flags], env=env, capture_output=True, text=True
        )
        return done.returncode, done.stdout.split("Checks")[1]

    with recorder(tmp_path) as collector:
        assert doctor(collector.http)[0] == doctor(collector.grpc, "--protocol=grpc")[0] == 0
        for (code, said), advice in [
            (doctor(collector.grpc), "--protocol grpc"),
            (doctor(collector.http, "--protocol=grpc"), "--protocol http/protobuf"),
            (doctor(collector.http, token="wrong"), "check the token"),
            (doctor(collector.grpc, "--protocol=grpc", token="wrong"), "check the token"),
            (doctor(collector.http.replace("http:", "https:")), "with http://"),
        ]:
            assert code == 1 and advice in said, said
    assert collector.calls() == []
