"""Our reconstruction against the bodies that Kimi Code sent."""

import json

from servers import bridge


def joined(text):
    """Each provider's protocol puts its own separator before a result's note."""
    return text.replace("\n<system>", "<system>")


def as_sent(message):
    content = message.get("content") or ""
    text = content if isinstance(content, str) else "\n".join(part["text"] for part in content)
    calls = [
        (c["id"], c["function"]["name"], json.loads(c["function"]["arguments"])) for c in message.get("tool_calls", [])
    ]
    return message["role"], joined(text), message.get("reasoning_content", ""), calls, message.get("tool_call_id")


def as_shown(message):
    def blocks(*kinds):
        return [block for block in message["content"] if block["type"] in kinds]

    text, thinking = ("\n".join(b["text"] for b in blocks(*kinds)) for kinds in (("text", "decoration"), ("thinking",)))
    calls = [(block["id"], block["name"], block["arguments"]) for block in blocks("tool_call")]
    return message["role"], joined(text), thinking, calls, message.get("tool_call_id")


def pairs(story):
    lines = "".join(
        bridge(story.kimi.user, "show", "--session", session) for session in story.kimi.sessions()
    ).splitlines()
    shown = {call["response"]["usage"]["output_tokens"]: call["request"] for call in map(json.loads, lines)}
    assert len(lines) == len(shown) == len(story.kimi.mock.ledger)
    return [(call.request, shown[call.usage.output]) for call in story.kimi.mock.ledger]


def test_every_request_before_a_compaction_matches(story):
    for sent, shown in pairs(story)[: story.calls_before_compaction]:
        system, *messages = sent["messages"]
        assert [as_shown(message) for message in shown["messages"]["value"]] == [as_sent(m) for m in messages]
        prompt = shown["system_prompt"]
        assert system["content"].startswith(prompt["value"])
        assert prompt["provenance"] == "reconstructed" or system["content"] == prompt["value"]
        assert [tool["name"] for tool in shown["tools"]["value"]] == [
            tool["function"]["name"] for tool in sent["tools"]
        ]


def test_after_a_compaction_only_the_documented_differences_remain(story):
    (_, compaction), *later = pairs(story)[story.calls_before_compaction :]
    assert compaction["messages"]["provenance"] == "unavailable"
    assert later
    for sent, shown in later:
        messages = shown["messages"]["value"]
        ours = [as_shown(message)[1] for message in messages if message["provenance"] != "unavailable"]
        theirs = [as_sent(message)[1] for message in sent["messages"][1:]]
        # 2.11 adds a reminder that is not in the wire, and 0.38 joins neighbouring prompts.
        theirs = [text for text in theirs if "compaction is complete" not in text]
        assert "\n\n".join(ours) == "\n\n".join(theirs)
