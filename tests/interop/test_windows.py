import json
import shutil
import subprocess
import tempfile
import time
import tomllib
from pathlib import Path

import pytest
from cases import CASES, expected, summary
from made_up import new_session
from processes import wait_until
from servers import TOKEN, recorder
from tools import ROOT
from wine import built, new_prefix

# Runs its argument as Node's `spawn` does with `shell: true`, and waits as Kimi Code does: for the end of the pipe.
HOOK_RUNNER = r"""
#include <stdio.h>
#include <windows.h>
int wmain(int count, wchar_t **words) {
    static wchar_t line[4096];
    snwprintf(line, 4096, L"cmd.exe /d /s /c \"%ls\"", words[1]);
    SECURITY_ATTRIBUTES inherited = {sizeof inherited, NULL, TRUE};
    HANDLE reading, writing;
    CreatePipe(&reading, &writing, &inherited, 0);
    STARTUPINFOW startup = {sizeof startup, .dwFlags = STARTF_USESTDHANDLES};
    startup.hStdOutput = startup.hStdError = writing;
    PROCESS_INFORMATION child;
    if (!CreateProcessW(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child)) return 99;
    CloseHandle(writing);
    char byte;
    DWORD got, status;
    while (ReadFile(reading, &byte, 1, &got, NULL)) putchar(byte);
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &status);
    return status;
}
"""


@pytest.fixture(scope="module")
def wine():
    with new_prefix() as wine:
        yield wine


class User:
    """A folder on C: with the program, a configuration, a home and a state, and a Collector that wants a token."""

    def __init__(self, wine, collector):
        self.wine, self.collector = wine, collector
        self.folder = Path(tempfile.mkdtemp(prefix="Zoë O'Neil & 100% ", dir=wine.drive))
        self.home, self.config = self.folder / ".kimi-code", self.folder / "config.toml"
        self.program = self.folder / "kimi-otel.exe"
        shutil.copy(built("bin", is_test=False), self.program)
        (self.folder / "token").write_bytes(f"{TOKEN}\r\n".encode("utf-16"))
        self.configure(token_file="token")

    def configure(self, **more):
        places = {"homes": [self.wine.path(self.home)], "state_dir": "state"}
        settings = {"endpoint": self.collector.http, "since": "all", **places, **more}
        self.config.write_text("".join(f"{key} = {json.dumps(value)}\r\n" for key, value in settings.items()))

    def bridge(self, *words, status=0):
        return self.wine.run(self.program, *words, "--config", self.wine.path(self.config), status=status)

    def is_running(self):
        return '"running": true' in self.bridge("status", "--json")

    def session(self, name):
        return new_session(self.home, name, time.time_ns() // 10**6)

    def wait_for_calls(self, count):
        wait_until(lambda: len(self.collector.calls()) >= count, f"{count} calls")
        assert len(self.collector.calls()) == count


@pytest.fixture
def user(wine, tmp_path):
    with recorder(tmp_path) as collector:
        user = User(wine, collector)
        yield user
        user.bridge("stop")


def test_the_unit_tests_pass(wine):
    assert "test result: ok" in wine.run(built("lib", is_test=True), cwd=ROOT)


def test_each_released_state_opens(wine):
    assert "running 0 tests" not in wine.run(built("test", is_test=True), "state_format::", cwd=ROOT)


def test_every_case_gives_its_calls(user):
    wanted = []
    for at, case in enumerate(sorted(CASES.iterdir())):
        protocol = ("http/protobuf", "http/json", "grpc")[at % 3]
        endpoint = user.collector.grpc if protocol == "grpc" else user.collector.http
        user.home = shutil.copytree(case / "home", user.folder / case.name)
        user.configure(token_file="token", endpoint=endpoint, protocol=protocol, state_dir=f"state-{at}")
        user.bridge("export", "--final")
        wanted += expected(case)
    user.wait_for_calls(len(wanted))
    assert summary(user.collector.calls()) == sorted(wanted)


def test_it_follows_appends_new_sessions_and_a_replaced_wire(user):
    first = user.session("first")
    first.answer("one")
    user.bridge("start")
    user.wait_for_calls(1)
    first.answer("two")
    user.session("second").answer("three")
    user.wait_for_calls(3)

    # As a migration does it, and by Windows' own rules, under which an open file can forbid that.
    wire, first.file = first.file, first.file.with_suffix(".new")
    first.file.write_text("".join(json.dumps(json.loads(line)) + "\n" for line in wire.read_text().splitlines()))
    first.answer("four")
    user.wine.run("cmd", "/c", "move", "/y", first.file.name, wire.name, cwd=wire.parent)
    assert not first.file.exists()
    first.file = wire
    first.answer("five")
    user.wait_for_calls(5)
    user.bridge("stop")
    user.bridge("export", "--final")
    assert len({call["log.record.uid"] for call in user.collector.calls()}) == len(user.collector.calls()) == 5


def test_a_state_has_one_owner(user):
    user.session("one").answer("one")
    assert not user.is_running()
    user.bridge("start")
    assert user.is_running()
    assert "running already" in user.bridge("start")
    assert "in use" in user.bridge("export", status=1)
    user.bridge("forget", "--before", "90d")
    assert "has stopped" in user.bridge("stop")
    assert not user.is_running()
    user.bridge("export")
    user.wait_for_calls(1)


def test_patterns_exclusions_and_projects_take_windows_paths(user):
    for name in ("Shop", "Clients\\Acme"):
        directory = user.folder.joinpath(*name.split("\\"))
        directory.mkdir(parents=True)
        user.home = user.folder / "runs" / directory.name
        wire = user.session(directory.name)
        wire.answer("done")
        (wire.file.parents[2] / "state.json").write_text(json.dumps({"cwd": user.wine.path(directory)}))
    in_wsl = user.session("in-wsl")
    in_wsl.answer("done")
    root = user.wine.path(user.folder)
    excluded = [root.upper().replace("\\", "/") + "/clients", "/home/dev"]
    user.configure(token_file="token", homes=[root + r"\runs\*"], exclude=excluded, project_labels=True)
    user.bridge("export", "--final")
    user.wait_for_calls(1)
    assert [(call["session.id"], call["project.name"]) for call in user.collector.calls()] == [("Shop", "Shop")]
    assert '"calls": 1,' in user.bridge("report", "--by", "model", "--json")


def test_a_headers_command_keeps_its_quotes(user):
    script = user.folder / "get headers.cmd"
    script.write_bytes(b'@echo {"Authorization": "%~1"}\r\n')
    user.configure(headers_command=f'"{user.wine.path(script)}" "Bearer {TOKEN}"')
    user.session("one").answer("one")
    user.bridge("export")
    user.wait_for_calls(1)


def test_the_hook_starts_a_bridge_and_neither_waits_nor_blocks(user):
    runner = user.folder / "runner.exe"
    compiler = ["x86_64-w64-mingw32-gcc", "-municode", "-xc", "-", "-o", runner]
    subprocess.run(compiler, input=HOOK_RUNNER, text=True, check=True)
    wire = user.session("one")
    user.bridge("hook", "install")
    user.bridge("stop")
    (command,) = {hook["command"] for hook in tomllib.loads((user.home / "config.toml").read_text())["hooks"]}

    wire.answer("one")
    assert user.wine.run(runner, command) == ""
    user.wait_for_calls(1)
    assert user.is_running()
    user.bridge("stop")

    user.program = user.program.rename(user.folder / "moved.exe")
    assert user.wine.run(runner, command) == ""
    assert "kimi-otel.exe, which is gone" in user.bridge("doctor", status=1)
    user.bridge("hook", "uninstall")
    assert "hooks" not in tomllib.loads((user.home / "config.toml").read_text())


def test_tap_passes_on_the_exit_status_and_adds_its_script(user):
    script = user.folder / "agent.cmd"
    script.write_bytes(b"@if defined NODE_OPTIONS exit 7\r\n@exit 1\r\n")
    words = ["tap", "--config", user.wine.path(user.config), "--", user.wine.path(script)]
    assert "ran no Node" in user.wine.run(user.program, *words, status=7)
