"""The real Kimi Code under `tap`, as `show` and the viewer's pages have it."""

import json

import pytest
from browser import viewing
from kimi_code import Kimi
from mock_provider import CANARY, prompt
from playwright.sync_api import expect
from processes import wait_until
from servers import bridge
from tapping import cancel_and_compact, settled, tapped
from tools import KIMI_VERSIONS

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module", params=KIMI_VERSIONS)
def kimi(request, tmp_path_factory):
    """Only its first call is not captured. Its fork speaks the other protocols."""
    kimi = Kimi(tmp_path_factory.mktemp("user"), request.param)
    kimi.ask("plain", "untapped")
    tapped(kimi).ask("subagent-parallel", "parallel", "--continue")
    kimi.ask("retry", "retried", "--continue")
    cancel_and_compact(kimi)
    kimi.ask("plain", "compacted", "--continue")
    fork = kimi.fork()
    for model in ("anthropic", "responses"):
        kimi.ask("echo", model, "--session", fork, "--model", model)
    settled(kimi.user)
    return kimi


def shown(kimi, *flags):
    lines = "".join(bridge(kimi.user, "show", "--session", session, *flags) for session in kimi.sessions())
    return [json.loads(line) for line in lines.splitlines()]


def calls_of(kimi, script):
    """The mock gives no two calls the same counts."""
    by_output = {call["response"]["usage"]["output_tokens"]: call for call in shown(kimi)}
    return [by_output[billed.usage.output] for billed in kimi.mock.ledger if billed.script == script]


def address(call):
    return f"/session/{call['session_id']}/call/{call['uid']}"


def test_each_call_has_its_own_request(kimi):
    calls = {call["response"]["usage"]["output_tokens"]: call for call in shown(kimi)}
    untapped, *captured = kimi.mock.ledger
    assert len(calls) == len(kimi.mock.ledger)
    assert "has no capture" in calls[untapped.usage.output]["capture_note"]
    sent = {exchange.request: exchange.response for exchange in kimi.mock.exchanges}
    for billed in captured:
        call = calls[billed.usage.output]
        capture, request = call["capture"], call["request"]
        assert json.loads(capture["request_body"]) == billed.request
        assert sent[capture["request_body"].encode()] == capture["response_body"].encode()
        assert {part["provenance"] for part in request.values()} == {"captured"}
        tools = [tool.get("function", tool)["name"] for tool in billed.request.get("tools", [])]
        assert [tool["name"] for tool in request["tools"]["value"]] == tools
        assert request["parameters"]["value"]["model"] == billed.model
        assert request["system_prompt"]["value"]
        assert CANARY in call["response"]["message"]["value"]["content"][0]["text"]
        assert all(block["type"] != "other" for message in request["messages"]["value"] for block in message["content"])


@pytest.mark.parametrize("script", ["echo:left", "echo:anthropic", "echo:responses"])
def test_a_step_after_a_tool_only_adds_to_the_one_before(kimi, script):
    second = calls_of(kimi, script)[1]
    assert second["capture"]["first_difference"] is None
    messages = second["request"]["messages"]["value"]
    reply, result = [message for message in messages if message["role"] != "user"][-2:]
    assert reply["content"][-1]["arguments"] == {"command": f"echo {CANARY}"}
    assert (result["origin"], result["tool_call_id"]) == ("Bash", reply["content"][-1]["id"])


def test_failed_and_cancelled_attempts_are_listed(kimi):
    (retried,) = calls_of(kimi, "retry:retried")
    assert [attempt["status"] for attempt in retried["capture"]["earlier_attempts"]] == [429, 500]
    ends = [
        (it["capture"]["status"], it["capture"]["outcome"], it["repeated_by"]) for it in shown(kimi, "--unrecorded")
    ]
    assert ends == [(429, "complete", retried["uid"]), (500, "complete", retried["uid"]), (200, "cancelled", None)]


def test_the_pages_lead_to_every_attempt_and_its_bytes(kimi):
    (retried,), (compacted,) = calls_of(kimi, "retry:retried"), calls_of(kimi, "plain:compacted")
    with viewing(kimi.user) as page:
        page.goto(f"/session/{retried['session_id']}")
        expect(page.locator("#captures")).to_contain_text("3 requests with no usage in the wire")
        page.locator("#captures tr", has_text="cancelled").get_by_role("link").click()
        expect(page.locator("#reply")).to_contain_text(f"So far. {CANARY}")
        page.go_back()
        page.get_by_role("link", name="tried again").first.click()
        expect(page.locator("#attempts .badge.bad")).to_have_text(["HTTP 429", "HTTP 500"])
        page.get_by_role("link", name="The request as sent").click()
        assert page.locator("pre").text_content() == retried["capture"]["request_body"]

        page.goto(address(compacted))
        # 0.38 puts the time in its system prompt again.
        section = "the system prompt" if "0.38" in str(kimi.program) else "the messages"
        expect(page.locator("#difference")).to_contain_text(f"First difference: in {section}")
        page.get_by_role("link", name="Previous call").click()
        expect(page.locator("#messages")).to_contain_text("This message is a direct task")

        page.set_viewport_size({"width": 390, "height": 800})
        for path in (f"/session/{retried['session_id']}", address(retried), address(compacted)):
            page.goto(path)
            assert page.evaluate("document.documentElement.scrollWidth") <= 390, path


def test_a_review_and_a_prediction_have_their_requests(tmp_path):
    kimi = tapped(Kimi(tmp_path))
    kimi.env |= {"KIMI_CODE_EXPERIMENTAL_AUTO_REVIEW": "1", "KIMI_CODE_EXPERIMENTAL_PROMPT_PREDICTION": "1"}
    kimi.ask("environment", "reviewed")
    with kimi.terminal() as ui:
        for turns in (2, 3, 4):
            ui.enter(prompt("plain", f"turn-{turns}"))
            wait_until(lambda turns=turns: kimi.wire().count('"type":"turn.ended"') >= turns, "the turn")
        wait_until(lambda: '"usageScope":"prediction"' in kimi.wire(), "a prediction")
    settled(tmp_path)
    billed = {call.usage.output: call.request for call in kimi.mock.ledger}
    calls = shown(kimi)
    for call in calls:
        assert json.loads(call["capture"]["request_body"]) == billed[call["response"]["usage"]["output_tokens"]]
    assert {call["usage_scope"] for call in calls} == {"turn", "session", "prediction"}
