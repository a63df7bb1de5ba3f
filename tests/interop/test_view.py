import json
import re
import shutil
import subprocess

import pytest
from mock_provider import CANARY
from playwright.sync_api import expect, sync_playwright
from servers import bridge
from tools import BRIDGE, ROOT

HOSTILE = "<script>document.title='ran'</script><img src=/leak onerror=alert(1)>![i](/leak)"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


@pytest.fixture
def user(tmp_path):
    """The demo home, with script in every prompt, reply and title, and in a tool's name."""
    shutil.copytree(ROOT / "fixtures" / "demo", tmp_path / ".kimi-code")
    for file in tmp_path.rglob("*.json*"):
        file.write_text(file.read_text().replace(CANARY, HOSTILE).replace('"Edit"', f'"Edit{HOSTILE}"'))
    return tmp_path


@pytest.fixture
def page(user):
    with subprocess.Popen(
        [BRIDGE, "view", "--port=0", "--no-open"], env={"HOME": str(user)}, stdout=subprocess.PIPE
    ) as server:
        try:
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
                surprises = []
                page.on("dialog", surprises.append)
                page.on("request", lambda request: "leak" in request.url and surprises.append(request))
                page.on(
                    "console", lambda message: "Content Security" in message.text and surprises.append(message.text)
                )
                page.goto(server.stdout.readline().decode().strip())
                yield page
                assert surprises == []
        finally:
            server.terminate()


def press_enter_on(locator):
    locator.focus()
    locator.page.keyboard.press("Enter")


def assert_inert(page):
    expect(page.locator("body")).to_contain_text("<script>document.title='ran'</script>")
    assert page.locator("script, img").count() == 0 and page.title() != "ran"


def test_from_the_front_page_to_a_calls_diff_by_keyboard_with_script_staying_text(page):
    assert_inert(page)
    press_enter_on(page.get_by_role("link", name="Fix the cart total"))
    # The tool's name does not have the shape of one.
    expect(page.get_by_role("cell", name=re.compile(r"^tool\s*unknown"))).to_be_visible()
    expect(page.get_by_role("cell", name=f"Edit{HOSTILE}")).to_have_count(0)
    expect(page.locator(".depth-2")).to_contain_text("agent-0")
    assert_inert(page)

    press_enter_on(page.locator(".depth-1 a").nth(1))
    changes = page.locator("#changes")
    expect(changes).to_contain_text("2 messages added, after 1 unchanged")
    expect(changes).to_contain_text("1 failed, 41 passed")
    press_enter_on(page.locator("#system > summary"))
    expect(page.get_by_role("heading", name="Coding assistant")).to_be_visible()
    assert_inert(page)


def test_the_front_page_equals_the_report_and_sorts(page, user):
    for row in json.loads(bridge(user, "report", "--by=model", "--json"))["rows"]:
        cells = page.locator("section table").first.locator("tr", has=page.get_by_text(row["model"], exact=True))
        numbers = [f"{row[key]:,}" for key in ("calls", "input_tokens", "output_tokens", "cache_read_tokens")]
        assert cells.locator("td").all_inner_texts()[1:5] == numbers
    for order in (True, False):
        page.get_by_role("link", name="Calls", exact=True).click()
        expect(page.locator(f"th[aria-sort={'descending' if order else 'ascending'}]")).to_have_text("Calls")
        calls = [int(text) for text in page.locator("#sessions td:nth-child(4)").all_inner_texts()]
        assert calls == sorted(calls, reverse=order) and len(calls) == 8
