"""The viewer on a screen. What its pages say is tested in `tests/suite/viewer`."""

import json
import os
import re
import shutil
import time

import pytest
from browser import viewing
from made_up import LONG_TOOL, long_session, new_session
from mock_provider import CANARY
from playwright.sync_api import expect
from servers import bridge
from tools import ROOT

HOSTILE = "<script>document.title='ran'</script><img src=/leak onerror=alert(1)>![i](/leak)"
DEMO = "/session/session_0ce5af69-430b-41ed-a954-ba5cf81e54dd"
expect.set_options(timeout=30_000)


@pytest.fixture
def user(tmp_path):
    """The demo home, with script in every prompt, reply and title, and in a tool's name."""
    shutil.copytree(ROOT / "fixtures" / "demo", tmp_path / ".kimi-code")
    for file in tmp_path.rglob("*.json*"):
        file.write_text(file.read_text().replace(CANARY, HOSTILE).replace('"Edit"', f'"Edit{HOSTILE}"'))
    return tmp_path


@pytest.fixture
def page(user):
    with viewing(user) as page:
        yield page


def now():
    return int(time.time() * 1000)


def press_enter_on(locator):
    locator.focus()
    locator.page.keyboard.press("Enter")


def assert_inert(page):
    expect(page.locator("body")).to_contain_text("<script>document.title='ran'</script>")
    assert page.locator("body script, img").count() == 0 and page.title() != "ran"


def test_from_the_front_page_to_a_calls_diff_by_keyboard_with_script_staying_text(page):
    assert_inert(page)
    press_enter_on(page.get_by_role("link", name="Fix the cart total"))
    expect(page.locator("#turns").get_by_role("link", name=f"Edit{HOSTILE}")).to_be_visible()
    expect(page.locator(".depth-2")).to_contain_text("agent-0")
    assert_inert(page)

    press_enter_on(page.locator(".depth-1 a[href*='/call/']").nth(1))
    changes = page.locator("#changes")
    expect(changes).to_contain_text("2 messages added")
    expect(changes).to_contain_text("1 failed, 41 passed")
    press_enter_on(page.locator("#system > summary"))
    expect(page.get_by_role("heading", name="Coding assistant")).to_be_visible()
    assert_inert(page)


def test_the_front_page_equals_the_report_and_sorts(page, user):
    for row in json.loads(bridge(user, "report", "--by=model", "--json"))["rows"]:
        cells = page.locator("#models tr", has=page.get_by_text(row["model"], exact=True))
        numbers = [f"{row[key]:,}" for key in ("calls", "input_tokens", "output_tokens", "cache_read_tokens")]
        assert cells.locator("td").all_inner_texts()[1:5] == numbers
    for order in (True, False):
        page.get_by_role("link", name="Calls", exact=True).click()
        expect(page.locator(f"th[aria-sort={'descending' if order else 'ascending'}]")).to_have_text("Calls")
        calls = [int(text) for text in page.locator("#sessions td:nth-child(4)").all_inner_texts()]
        assert calls == sorted(calls, reverse=order) and len(calls) == 8


def test_a_bar_and_the_form_filter_the_sessions(page):
    heading = page.locator("#sessions h2")
    page.locator(".chart a", has_text="$0.32").locator(".value").click()
    expect(heading).to_have_text("1 session")
    expect(page.get_by_label("From")).to_have_value("2026-12-22")
    page.get_by_role("link", name="Clear").click()
    page.get_by_label("Project").select_option("billing")
    page.get_by_label("Title").fill("invoice")
    page.keyboard.press("Enter")
    expect(heading).to_have_text("2 sessions")
    page.get_by_label("Title").fill('"><script>alert(1)</script>')
    page.keyboard.press("Enter")
    expect(heading).to_have_text("0 sessions")
    assert page.locator("script").count() == 0


def test_a_failed_command_and_its_error_are_one_click_away(page):
    page.goto(DEMO)
    page.locator("#turns .row", has_text="failed").get_by_role("link", name="Bash").click()
    expect(page.locator("#arguments")).to_contain_text("pytest -q")
    expect(page.locator("#result")).to_contain_text("1 failed, 41 passed")
    assert_inert(page)


def test_code_diffs_paths_and_colours_read_as_they_were_meant(page, user):
    wire, reply = new_session(user / ".kimi-code", "s", now()), r"See src/__init__.py, 2*3*4 and C:\Users\me\.config"
    wire.prompt("Go")
    wire.begin(reply)
    wire.result(wire.call("Write", path="a.py", content='def f():\n    return "a"\n'), "Wrote it")
    wire.result(wire.call("Edit", path="a.py", old_string="same\nold", new_string="same\nnew"), "Edited")
    wire.result(wire.call("Bash", command="pytest"), "\x1b[31mFAILED\x1b[0m test_f", failed=True)
    wire.end()
    page.goto("/session/s")
    page.locator("#turns a[href*='/call/']").click()
    expect(page.locator("#reply .markdown")).to_have_text(reply)
    assert page.locator("#reply pre", has_text="def f").inner_text() == 'def f():\n    return "a"\n'
    assert page.locator(".diff > *").all_inner_texts() == ["  same", "- old", "+ new"]
    # No call followed this tool.
    page.locator("#reply").get_by_role("link", name="Bash").click()
    expect(page.locator("#result pre").last).to_have_text("FAILED test_f")


def test_a_call_leads_to_its_neighbours_its_parent_and_its_row_on_a_later_page(page, user):
    wire = long_session(user / ".kimi-code", now() - 86_400_000)
    wire.prompt("One more")
    for _ in range(200):
        wire.begin("More.")
        wire.result(wire.call("Read", path="a"), "a")
        wire.end()
    wire.answer("The end.")
    page.goto("/session/long")
    expect(page.locator("#turns")).to_contain_text("1,501–")
    last = page.locator("#turns a[href*='/call/']").last.get_attribute("href")
    page.goto(last)
    expect(page.locator("a[rel=next]")).to_have_count(0)
    page.locator("a[rel=prev]").click()
    page.locator("a[rel=next]").click()
    expect(page).to_have_url(last)
    expect(page.locator("#parents")).to_contain_text(re.compile("Turn 22.*One more"))
    page.get_by_role("link", name="Its row").click()
    expect(page.locator(f".wanted a[href='{last}']")).to_be_in_viewport()

    page.goto("/session/long?page=1")
    subagents_call = page.locator("#turns .depth-3 a[href*='/call/']").first
    expect(subagents_call).to_be_hidden()
    press_enter_on(page.locator("#turns summary", has_text="Turn 4"))
    press_enter_on(page.locator("#turns summary", has_text="Subagent 4.1"))
    subagents_call.click()
    page.locator("#parents").get_by_role("link", name="Agent", exact=True).click()
    expect(page.locator("#result")).to_contain_text("There are three.")


def test_a_session_that_is_being_written_updates_and_keeps_its_folds_and_focus(page, user):
    wire = new_session(user / ".kimi-code", "live", now() - 60_000)
    wire.prompt("First")
    wire.answer("Done.")
    page.goto("/session/live")
    first = page.locator("#turns details").first
    press_enter_on(first.locator("summary"))
    wire.prompt(HOSTILE)
    wire.begin("Working.")
    call = wire.call("Bash", command="make")
    tool = page.locator("#turns .row", has_text="make")
    expect(tool).to_contain_text("running")
    expect(page.locator("h1")).to_contain_text("running")
    expect(first).not_to_have_attribute("open", "")
    expect(first.locator("summary")).to_be_focused()
    assert_inert(page)

    tool.get_by_role("link").click()
    expect(page.locator("#result")).to_contain_text("None yet")
    wire.result(call, "Built.")
    expect(page.locator("#result")).to_contain_text("Built.")
    shutil.rmtree(wire.file.parents[2])
    expect(page.get_by_role("status")).to_contain_text("Not updating")


def test_an_update_stays_on_the_page_of_rows_that_is_being_read(page, user):
    wire = new_session(user / ".kimi-code", "paged", now() - 86_400_000)
    wire.prompt("First")
    for _ in range(1501):
        wire.answer("Done.")
    os.utime(wire.file, (wire.now / 1000,) * 2)
    page.goto("/session/paged")
    pager = page.locator("#turns .pager").first
    expect(pager).to_contain_text("1–1,500 of")
    before = pager.text_content()
    wire.prompt("Second")
    expect(pager).not_to_have_text(before)
    expect(pager).to_contain_text("1–1,500 of")


CUT_OFF = """() => [...document.querySelectorAll('.label > :not(.excerpt), .cost, .name > a, .stat dd')]
    .filter(element => element.checkVisibility())
    .filter(element => {
        const [box, card] = [element, element.closest('.card, .stat')].map(it => it.getBoundingClientRect())
        return box.left < card.left || box.right > card.right || element.scrollWidth > element.clientWidth + 1
    })
    .map(element => element.textContent)"""


@pytest.mark.parametrize("width", [390, 900])
def test_no_name_cost_or_badge_is_cut_off(page, user, width):
    long_session(user / ".kimi-code", now() - 86_400_000)
    page.set_viewport_size({"width": width, "height": 800})
    page.goto("/session/long")
    tool = page.locator("#turns").get_by_role("link", name=LONG_TOOL, include_hidden=True).first.get_attribute("href")
    call = page.locator("#misses a").first.get_attribute("href")
    for address in ("/", DEMO, call, tool, "/session/long"):
        page.goto(address)
        page.evaluate("() => document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert page.evaluate(CUT_OFF) == [], address
        assert page.evaluate("() => document.documentElement.scrollWidth") <= width, address
    expect(page.locator("#turns").get_by_role("link", name=LONG_TOOL).first).to_be_visible()
    expect(page.locator("#turns .row", has_text="cache miss").first.locator(".cost")).to_be_visible()
