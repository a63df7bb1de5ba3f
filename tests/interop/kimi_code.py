"""The real Kimi Code, in a scratch home, talking to the mock provider."""

from __future__ import annotations

import os
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mock_provider import CANARY, MockProvider, prompt
from processes import wait_until
from tools import CACHE, NODE_BIN

KEY = "sk-mock-5d1c09be77a24f68"
CONFIG = """\
default_model = "big"
telemetry = false

[providers.moonshot]
type = "kimi"
base_url = "{url}/v1"
api_key = "{key}"

[providers.compatible]
type = "openai"
base_url = "{url}/v1"
api_key = "{key}"

[providers.claude]
type = "anthropic"
base_url = "{url}"
api_key = "{key}"

[providers.responses]
type = "openai_responses"
base_url = "{url}/v1"
api_key = "{key}"

[models.big]
provider = "moonshot"
model = "kimi-k2.5"
max_context_size = 262144

[models.small]
provider = "compatible"
model = "gpt-4.1-mini"
max_context_size = 262144

[models.anthropic]
provider = "claude"
model = "claude-sonnet-4-5"
max_context_size = 200000

[models.responses]
provider = "responses"
model = "gpt-4.1"
max_context_size = 262144
"""


class Kimi:
    def __init__(
        self, user: Path, version: str = "2.11.1", project: str = "project", mock: MockProvider | None = None
    ) -> None:
        self.program = CACHE / f"kimi-{version}" / "node_modules" / ".bin" / "kimi"
        self.user, self.home, self.project = user, user / ".kimi-code", user / project
        # What the program is started through.
        self.launcher: list[str] = []
        self.mock = mock or MockProvider()
        threading.Thread(target=self.mock.serve_forever, daemon=True).start()
        self.env = {
            "PATH": f"{NODE_BIN}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(user),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "KIMI_DISABLE_TELEMETRY": "1",
            "KIMI_CODE_NO_AUTO_UPDATE": "1",
            "KIMI_CODE_MODEL_CATALOG_REFRESH_ON_START": "0",
        }
        self.home.mkdir(parents=True)
        (self.project / ".git").mkdir(parents=True)
        (self.project / f"{CANARY}.txt").write_text(f"{CANARY}\n")
        (self.home / "config.toml").write_text(CONFIG.format(url=self.mock.url, key=KEY))

    def start(self, *args: str) -> subprocess.Popen[bytes]:
        command = [*self.launcher, str(self.program), *args]
        return subprocess.Popen(command, cwd=self.project, env=self.env, stdin=subprocess.DEVNULL)

    def ask(self, script: str, label: str, *args: str) -> None:
        process = self.start(*args, "-p", prompt(script, label))
        try:
            if process.wait(timeout=90) != 0:
                raise RuntimeError(f"kimi failed on {script}:{label}")
        finally:
            process.kill()

    def git(self, *args: str | Path) -> None:
        identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
        subprocess.run(["git", *identity, *args], cwd=self.project, env=self.env, check=True)

    def sessions(self) -> set[str]:
        return {path.name for path in self.home.glob("sessions/wd_*/*") if path.is_dir()}

    def wire(self) -> str:
        """The text of all wires."""
        return "".join(path.read_text() for path in self.home.glob("sessions/*/*/agents/*/wire.jsonl"))

    def slash(self, command: str, leaves: str) -> None:
        """Gives the latest session a command that only the terminal UI has, and waits for its record."""
        before = self.wire().count(f'"type":"{leaves}"')
        with self.terminal() as ui:
            ui.enter(command)
            wait_until(lambda: self.wire().count(f'"type":"{leaves}"') > before, f"{leaves} after {command}")

    def fork(self) -> str:
        before = self.sessions()
        self.slash("/fork", leaves="forked")
        (fork,) = self.sessions() - before
        return fork

    @contextmanager
    def terminal(self) -> Iterator[Terminal]:
        ui = Terminal(self)
        ui.tmux("new-session", "-d", "-x", "140", "-y", "50", "env", *self.launcher, str(self.program), "--continue")
        try:
            wait_until(lambda: "context:" in ui.screen() or "Trust this" in ui.screen(), "the first screen")
            time.sleep(1)
            if "Trust this" in ui.screen():
                if "❯ Don't trust" in ui.screen():
                    ui.press("Up")
                ui.press("Enter")
                wait_until(lambda: "context:" in ui.screen(), "the prompt")
                time.sleep(1)
            yield ui
            time.sleep(1)
            ui.enter("/exit")
            wait_until(lambda: ui.tmux("has-session").returncode != 0, "the UI to exit")
        finally:
            print(ui.screen().rstrip())
            ui.tmux("kill-server")


class Terminal:
    """A tmux server of its own."""

    def __init__(self, kimi: Kimi) -> None:
        self.kimi = kimi

    def tmux(self, *args: str) -> subprocess.CompletedProcess[str]:
        command = ["tmux", "-S", str(self.kimi.user / "tmux"), *args]
        return subprocess.run(command, cwd=self.kimi.project, env=self.kimi.env, capture_output=True, text=True)

    def screen(self) -> str:
        return self.tmux("capture-pane", "-p").stdout

    def press(self, key: str) -> None:
        self.tmux("send-keys", key)
        time.sleep(0.7)

    def enter(self, line: str) -> None:
        self.tmux("send-keys", "-l", line)
        # An Enter that follows at once is taken as part of a paste.
        time.sleep(0.6)
        self.press("Enter")
