"""The viewer on what the real Kimi Code writes."""

import json
import re
import shutil

import pytest
from browser import viewing
from kimi_code import Kimi
from mock_provider import CANARY, prompt
from playwright.sync_api import expect
from processes import wait_until
from servers import bridge
from tools import KIMI_VERSIONS

expect.set_options(timeout=30_000)


def calls_shown(page):
    return int(page.locator(".stat", has_text="Calls").locator("dd").inner_text())


@pytest.mark.parametrize("version", KIMI_VERSIONS)
def test_a_swarms_agents_are_under_its_one_tool_call_and_add_up_to_it(tmp_path, version):
    kimi = Kimi(tmp_path, version)
    kimi.ask("plain", "one")
    if version == "2.11.1":
        kimi.slash("/swarm on", leaves="swarm_mode.enter")
    kimi.ask("swarm", "two", "--continue")
    with viewing(tmp_path) as page:
        page.locator("#sessions td a").click()
        swarm = page.locator("#turns details details", has=page.get_by_role("link", name="AgentSwarm"))
        expect(swarm.locator("strong.turn").first).to_have_text("Subagent 2.1")
        # 0.38 gives each a second turn, to ask for a longer summary.
        assert set(re.findall(r"agent-\d", swarm.inner_text())) == {"agent-0", "agent-1", "agent-2"}
        assert calls_shown(page) == len(kimi.mock.ledger)
        billed = sum(sum(vars(call.usage).values()) for call in kimi.mock.ledger if call.script.startswith("echo"))
        expect(swarm.locator("summary").first).to_contain_text(f"{billed:,}")


@pytest.mark.parametrize("version", KIMI_VERSIONS)
def test_a_fork_of_a_fork_keeps_to_its_own_calls_as_its_sources_are_deleted(tmp_path, version):
    kimi = Kimi(tmp_path, version)
    kimi.ask("echo", "in-a")
    (a,) = kimi.sessions()
    b = kimi.fork()
    kimi.ask("plain", "in-b", "--session", b)
    c = kimi.fork()
    kimi.ask("echo", "in-c", "--session", c)
    with viewing(tmp_path) as page:
        page.goto(f"/session/{a}")
        first_call = page.locator("#turns a[href*='/call/']").first.get_attribute("href")
        page.goto(f"/session/{c}")
        expect(page.locator("#source a")).to_have_attribute("href", f"/session/{b}")
        for deleted, calls in ((None, 2), (b, 3), (a, 5)):
            for folder in kimi.home.glob(f"sessions/*/{deleted}"):
                shutil.rmtree(folder)
            page.reload()
            rows = json.loads(bridge(tmp_path, "report", "--by=session", "--json"))["rows"]
            assert [calls_shown(page)] == [row["calls"] for row in rows if row["session"] == c] == [calls]
        page.goto(first_call)
        expect(page).to_have_url(first_call.replace(a, c))
        expect(page.locator("#messages")).to_contain_text("in-a")


def test_a_running_tool_turns_into_a_killed_one_before_ones_eyes(tmp_path):
    kimi = Kimi(tmp_path)
    process = kimi.start("-p", prompt("sleep", "one"))
    try:
        with viewing(tmp_path) as page:
            wait_until(lambda: '"type":"tool.call"' in kimi.wire(), "the tool to start")
            page.goto(f"/session/{kimi.sessions().pop()}")
            tool = page.locator("#turns .row", has_text="sleep 20")
            expect(tool).to_contain_text("running")
            process.kill()
            process.wait()
            expect(tool).to_contain_text("no result")
            expect(page.locator("#turns summary")).to_contain_text("cut off")
    finally:
        process.kill()


def test_arguments_that_were_cut_off_can_be_read(tmp_path):
    Kimi(tmp_path).ask("cut-off", "one")
    with viewing(tmp_path) as page:
        page.locator("#sessions td a").click()
        page.locator("#failures").get_by_role("link", name="Write").click()
        expect(page.locator("#arguments")).to_contain_text(re.compile(f"not valid JSON.*{CANARY} and then", re.DOTALL))
