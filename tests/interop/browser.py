"""`kimi-otel view` in a real Chromium, which must meet no dialog, error, leak or breach of the policy."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright
from tools import BRIDGE

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


@contextmanager
def viewing(user: Path) -> Iterator[Page]:
    """The front page, logged in. Addresses can be relative."""
    command: list[str | Path] = [BRIDGE, "view", "--port=0", "--no-open"]
    with subprocess.Popen(command, env={"HOME": str(user)}, stdout=subprocess.PIPE, text=True) as server:
        try:
            login = server.stdout.readline().strip() if server.stdout else ""
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
                page = browser.new_page(base_url=login)
                surprises: list[object] = []
                page.on("dialog", lambda dialog: surprises.append(dialog))
                page.on("pageerror", lambda error: surprises.append(error))
                page.on("request", lambda request: surprises.extend([request] * ("leak" in request.url)))
                page.on("console", lambda line: surprises.extend([line.text] * ("Content Security" in line.text)))
                page.goto(login)
                yield page
                assert surprises == []
        finally:
            server.terminate()
