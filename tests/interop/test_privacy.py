"""What the real Kimi Code writes, and must not leave: names that a model made up, and excluded work."""

import json

import pytest
from kimi_code import Kimi
from mock_provider import INVENTED_NAMES
from processes import running, wait_until
from servers import attributes, billed, bridge, configure, recorder
from tools import BRIDGE, KIMI_VERSIONS

# Parts of the invented names, since a name could be cut or escaped on its way.
INVENTED_WORDS = ("mysql", "SECRET", "payroll", "Let me read", "lookup_", "CANARY")
EVERYTHING = 'signals = ["logs", "metrics", "traces"]\nproject_labels = true\n'
REMOTE = "https://git.example.com/acme/merger"


def found_in(files, words):
    return [(file.name, word) for file in files for word in words if word.encode() in file.read_bytes()]


def state_files(user):
    files = [path for path in (user / ".local" / "state" / "kimi-otel").rglob("*") if path.is_file()]
    assert files
    return files


@pytest.mark.parametrize("version", KIMI_VERSIONS)
def test_tool_names_that_the_model_invented_are_neither_sent_nor_stored(tmp_path, version):
    kimi = Kimi(tmp_path / "user", version)
    with recorder(tmp_path, token=None) as collector:
        configure(kimi.user, f'endpoint = "{collector.http}"\n{EVERYTHING}')
        with running(BRIDGE, "run", home=kimi.user):
            kimi.ask("invented", "one")
            wait_until(lambda: collector.events("turn_ended"), "the turn")
            # The write-ahead log still has each earlier version of a page, and is gone after an exit.
            while_running = found_in(state_files(kimi.user), INVENTED_WORDS)
    assert all(json.dumps(name) in kimi.wire() for name in INVENTED_NAMES)
    assert collector.usage() == billed(kimi.mock.ledger)

    assert found_in([collector.file], INVENTED_WORDS) == []
    assert while_running + found_in(state_files(kimi.user), INVENTED_WORDS) == []

    # 2.11 writes an underscore for each odd character of an id, so even an invented one looks plain.
    real = [("Bash", "functions.Bash:0" if version == "0.38.0" else "functions_Bash_0")]
    results = collector.events("tool_result")
    outcomes = sorted((result["tool_name"], result.get("error_type")) for result in results)
    assert outcomes == [("Bash", None)] + [("unknown", "not_found")] * len(INVENTED_NAMES)
    assert [(r["tool_name"], r["tool_use_id"]) for r in results if r["tool_name"] != "unknown"] == real
    assert [(d["tool_name"], d["tool_use_id"]) for d in collector.events("tool_decision")] == real

    spans = [span["name"] for span in collector.items("Spans", "spans") if span["name"].startswith("execute_tool")]
    assert sorted(spans) == ["execute_tool Bash"] + ["execute_tool unknown"] * len(INVENTED_NAMES)
    counts = [metric for metric in collector.items("Metrics", "metrics") if metric["name"] == "kimi_code.tool.count"]
    labels = [attributes(point) for metric in counts for point in metric["sum"]["dataPoints"]]
    assert {(a["tool_name"], a["outcome"]) for a in labels} == {("Bash", "success"), ("unknown", "not_found")}


def export_after_work_in_a_worktree(folder, repository, is_removed):
    kimi = Kimi(folder / "user", project=repository)
    kimi.git("init", "--quiet")
    kimi.git("remote", "add", "origin", f"{REMOTE}.git")
    kimi.git("add", ".")
    kimi.git("commit", "--quiet", "--message=Start")
    kimi.ask("echo", "one", "-w", "fix")
    (worktree,) = kimi.home.glob("worktrees/*/fix")
    if is_removed:
        kimi.git("worktree", "remove", "--force", worktree)
    (kimi.user / "clients").mkdir(exist_ok=True)
    with recorder(folder, token=None) as collector:
        configure(kimi.user, f'endpoint = "{collector.http}"\nexclude = ["~/clients"]\n{EVERYTHING}')
        bridge(kimi.user, "export", "--final")
    assert len(kimi.mock.ledger) == 2
    return kimi, collector


@pytest.mark.parametrize("is_removed", [False, True], ids=["kept", "removed"])
def test_a_worktree_of_an_excluded_repository_sends_nothing(tmp_path, is_removed):
    kimi, collector = export_after_work_in_a_worktree(tmp_path, "clients/merger", is_removed)
    assert collector.usage() == []
    assert collector.items("Logs", "logRecords") == collector.items("Spans", "spans") == []
    assert all(metric["name"].startswith("kimi_otel.") for metric in collector.items("Metrics", "metrics"))
    assert found_in([collector.file], ["merger", *kimi.sessions()]) == []
    assert found_in(state_files(kimi.user), ["merger"]) == []


@pytest.mark.parametrize("is_removed", [False, True], ids=["kept", "removed"])
def test_a_worktree_of_another_repository_is_sent(tmp_path, is_removed):
    kimi, collector = export_after_work_in_a_worktree(tmp_path, "own/merger", is_removed)
    assert collector.usage() == billed(kimi.mock.ledger)
    if not is_removed:
        assert {call["vcs.repository.url.full"] for call in collector.calls()} == {REMOTE}
