"""Sessions in the format of Kimi Code 2.11, for what no recording has: length, pauses and a cache."""

from __future__ import annotations

import json
import random
import uuid
from pathlib import Path
from typing import Any

MINUTE = 60_000
LONG_TOOL = "mcp__observability_platform__search_logs_across_all_environments"
PROMPTS = [
    "Move the checkout to the new payments API",
    "Why does test_refund_rounding fail on CI only?",
    "Add retries to the webhook sender, with backoff",
    "Find every place that still reads the old price table",
    "Write the migration for invoice line items",
    "Review the diff and tidy the names",
    "Update the docs for the new endpoints",
]


def definition(name: str, size: int) -> dict[str, Any]:
    return {"name": name, "description": "Does its job. " * (size // 14), "parameters": {"type": "object"}}


class Wire:
    """One agent, with a provider that caches what the previous call sent."""

    def __init__(self, session: Path, agent: str, now: int, tools: list[dict[str, Any]]) -> None:
        self.file, self.now, self.model = session / "agents" / agent / "wire.jsonl", now, "kimi-k2.5"
        self.cached, self.context = 0, 2000 + len(json.dumps(tools)) // 4
        self.base, self.messages = self.context, 0
        self.file.parent.mkdir(parents=True)
        self.file.write_text(json.dumps({"type": "metadata", "protocol_version": "1.5", "created_at": now}) + "\n")
        profile = "agent" if agent == "main" else "explore"
        self.record("profile.bind", modelAlias="big", profileName=profile, systemPrompt="Be careful. " * 660)
        self.record("tools.settled", tools=tools)

    def record(self, kind: str, **fields: Any) -> None:
        self.now += 2
        with self.file.open("a") as file:
            file.write(json.dumps({"type": kind, **fields, "time": self.now}, separators=(",", ":")) + "\n")

    def event(self, kind: str, **fields: Any) -> None:
        self.record("context.append_loop_event", event={"type": kind, **fields})

    def prompt(self, text: str, origin: str = "user") -> None:
        content = [{"type": "text", "text": text}]
        self.record("turn.prompt", input=content, origin={"kind": origin})
        self.record("context.append_message", message={"role": "user", "content": content, "origin": {"kind": origin}})
        self.messages += 1

    def bill(self, scope: str, output: int) -> None:
        self.now += 900 + 12 * output
        usage = {"inputOther": self.context - self.cached, "output": output, "inputCacheRead": self.cached}
        self.record("usage.record", model="big", usage={**usage, "inputCacheCreation": 0}, usageScope=scope)

    def begin(self, text: str, output: int = 60) -> None:
        self.step = str(uuid.uuid4())
        self.event("step.begin", uuid=self.step)
        self.bill("turn", output)
        self.cached, self.context, self.messages = self.context, self.context + len(text) // 4, self.messages + 1
        self.event("content.part", part={"type": "text", "text": text})

    def call(self, name: str, **arguments: Any) -> str:
        call = str(uuid.uuid4())
        self.event("tool.call", uuid=call, toolCallId=f"call_{call[:8]}", name=name, args=arguments)
        return call

    def result(self, call: str, output: str, failed: bool = False) -> None:
        self.now += 700
        self.context, self.messages = self.context + len(output) // 4, self.messages + 1
        result = {"output": output, "isError": failed}
        self.event("tool.result", parentUuid=call, toolCallId=f"call_{call[:8]}", result=result)

    def end(self, reason: str = "tool_use") -> None:
        self.event("step.end", uuid=self.step, finishReason=reason, model=self.model)

    def answer(self, text: str) -> None:
        self.begin(text, output=400)
        self.end("end_turn")
        self.record("turn.ended", reason="completed")

    def compact(self) -> None:
        self.record("full_compaction.begin", source="auto")
        self.bill("session", 1500)
        self.record("context.apply_compaction", summary="So far.", compactedCount=self.messages, keptUserMessageCount=2)
        self.record("full_compaction.complete")
        self.cached, self.context, self.messages = self.base, self.base + 6000, 3

    def work(self, steps: int, dice: random.Random) -> None:
        for _ in range(steps):
            if self.context > 215_000:
                self.compact()
            self.begin("Next I will check the callers. " * 20, output=dice.randrange(80, 900))
            path = f"src/{dice.choice(['cart', 'refunds', 'invoices', 'webhooks'])}.py"
            match dice.randrange(50):
                case 0:
                    output = "\x1b[31mFAILED\x1b[0m tests/test_refunds.py::test_rounding"
                    self.result(self.call("Bash", command="pytest -q"), output, failed=True)
                case 1:
                    self.result(self.call("Read", path="uv.lock"), "name = 'x'\n" * dice.randrange(3000, 6000))
                case 2:
                    self.result(self.call(LONG_TOOL, query="status:500"), "GET /pay 500\n" * 900)
                case roll if roll < 16:
                    old, new = "def total():\n    return round(x)", "def total():\n    return quantize(x)"
                    self.result(self.call("Edit", path=path, old_string=old, new_string=new), "Replaced 1 occurrence")
                case _:
                    self.result(self.call("Read", path=path), "total += line.price\n" * dice.randrange(20, 300))
            self.end()


def new_session(home: Path, name: str, now: int, title: str | None = None) -> Wire:
    session = home / "sessions" / "wd_shop_0" / name
    tools = [definition(name, 4000) for name in ("Agent", "Bash", "Edit", "Read", "Write", LONG_TOOL)]
    tools += [definition(f"mcp__tracker__action_{number}", 1500) for number in range(24)]
    wire = Wire(session, "main", now, tools)
    (session / "state.json").write_text(json.dumps({"cwd": "/home/dev/shop", "createdAt": now, "title": title}))
    return wire


def long_session(home: Path, now: int) -> Wire:
    """Over 500 calls, with subagents, compactions, two pauses and a switch of the model."""
    main, dice = new_session(home, "long", now, PROMPTS[0]), random.Random(16)
    main.model = "kimi-k3"
    for turn in range(21):
        main.now += MINUTE
        if turn in (5, 13):
            main.now, main.cached = main.now + 70 * MINUTE, 0
        if turn == 17:
            main.model, main.cached = "kimi-k2.6", 0
        main.prompt(PROMPTS[turn % len(PROMPTS)])
        main.work(dice.randrange(6, 38), dice)
        if turn % 7 == 3:
            delegate(main, f"agent-{turn // 7}", dice)
        main.answer("**Done.** The change is in `src/cart.py`, and src/__init__.py exports it.")
    return main


def delegate(main: Wire, agent: str, dice: random.Random) -> None:
    task = "List the callers of price_table(), with their lines"
    main.begin("A subagent can search.")
    call = main.call("Agent", description="Find the callers", prompt=task)
    main.record("subagent.spawned", subagentId=agent, subagentName="explore", parentToolCallId=f"call_{call[:8]}")
    child = Wire(main.file.parents[2], agent, main.now, [definition("Read", 4000)])
    child.prompt(task, origin="system_trigger")
    child.work(14, dice)
    child.answer("There are three.")
    main.now = child.now
    main.record("subagent.completed", subagentId=agent)
    main.result(call, f"agent_id: {agent}\nstatus: completed\n\nThere are three.")
    main.end()
