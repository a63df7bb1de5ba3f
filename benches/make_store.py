"""Write a synthetic Kimi Code home of realistic shape, and the totals it holds.

    make_store.py OUT [--sessions 130] [--seed 1] [--steps 34] [--other-vendors]

The defaults follow the counts published for one heavy user's store: 130
sessions, about 860 wires, 29,000 calls and 36,000 tool calls. Record shapes are
those of Kimi Code 0.38 and 2.11, half each; content sizes are estimates. One
session in thirty is a fork. `OUT/expected.json` holds the right totals by model,
and each wire's size. All work is at least a day old, but the files' times are now.
`--sessions 1 --subagents 0 --steps 30000` makes one very large wire.
"""

from __future__ import annotations

import argparse
import json
import random
import time
import uuid
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

Json = dict[str, Any]

MODELS = {
    "kimi-code/k3": "k3",
    "__kimi_env_model__": "kimi-k2.5",
    "__secondary__": "kimi-k2.6",
}
OTHER_VENDORS = {"sonnet": "claude-sonnet-4-5", "small": "gpt-4.1-mini", "glm": "glm-5.2"}
FRAGMENTS = [
    "let total = rows.iter().map(|row| row.len()).sum::<usize>();\n",
    '\tprintln!("reading {path:?}");\n',
    "    return self.cache.get(key, None)\n",
    "The function is called from two places, so both need the change. ",
    "检查配置文件并重新运行测试。\n",
    "C:\\project\\src\\main.ts(14,3): error TS2304\n",
    "if (options.verbose && attempts < limit) { schedule(next, delay * 2); }\n",
    "test result: ok. 41 passed; 0 failed; finished in 0.32s CANARY-7f3a\n",
]
DECOY = '{"type":"usage.record","model":"decoy","usage":{"inputOther":9,"output":9}}\n'
DAY_MS = 86_400_000


class Store:
    """The random source, the filler text and the running totals."""

    def __init__(self, seed: int, models: dict[str, str] = MODELS) -> None:
        self.models = models
        self.random = random.Random(seed)
        weights = [400] * len(FRAGMENTS) + [1]
        self.filler = "".join(self.random.choices([*FRAGMENTS, DECOY], weights, k=20_000))
        self.totals: dict[str, Counter[str]] = defaultdict(Counter)
        self.tool_calls = 0

    def text(self, median: int, spread: float = 1.2, most: int = 50_000) -> str:
        size = min(most, int(median * self.random.lognormvariate(0, spread)) + 1)
        start = self.random.randrange(len(self.filler) - size)
        return self.filler[start : start + size]

    def uuid(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))


class Wire:
    """One agent's log. `current` selects the 2.11 layout over that of 0.38."""

    def __init__(self, store: Store, agent: str, now: int, current: bool) -> None:
        self.store, self.agent, self.now, self.current = store, agent, now, current
        self.alias = store.random.choice(list(store.models))
        self.model = store.models[self.alias]
        self.lines: list[str] = []
        self.turns = 0
        self.add({"type": "metadata", "protocol_version": "1.5", "created_at": now})
        self.record(
            "profile.bind",
            modelAlias=self.alias,
            profileName="agent" if agent == "main" else "coder",
            thinkingEffort="high",
            systemPrompt=store.text(15_000, 0.1),
        )
        tools = [{"name": f"Tool{n}", "description": store.text(1_800, 0.3)} for n in range(22)]
        if current:
            self.record("tools.settled", tools=tools)
            self.record("tool_select.initialized", tools=tools)
        self.record("llm.tools_snapshot", hash="0" * 64, tools=tools)

    def add(self, record: Json) -> None:
        self.lines.append(json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n")

    def record(self, type_: str, wait: int = 1, **fields: Any) -> None:
        self.now += wait
        self.add({"type": type_, "agentId": self.agent, **fields, "time": self.now})

    def event(self, type_: str, wait: int = 1, /, **fields: Any) -> None:
        self.record("context.append_loop_event", wait, event={"type": type_, **fields})

    def call(self, scope: str, turn_step: str) -> Json:
        pick = self.store.random.randrange
        usage = {
            "inputOther": pick(50, 6_000),
            "output": pick(20, 2_000),
            "inputCacheRead": pick(10_000, 180_000),
            "inputCacheCreation": 0,
        }
        if not self.current:
            self.record(
                "llm.request",
                kind="loop" if scope == "turn" else "compaction",
                provider="openai",
                model=self.model,
                modelAlias=self.alias,
                thinkingEffort="high",
                maxTokens=262_144,
                systemPromptHash="1" * 64,
                toolsHash="0" * 64,
                turnStep=turn_step,
            )
        self.record("usage.record", pick(800, 20_000), model=self.alias, usage=usage, usageScope=scope)
        self.store.totals[self.model].update(usage, calls=1)
        return usage

    def tool(self, place: Json, step_uuid: str) -> None:
        store = self.store
        name = store.random.choices(["Read", "Bash", "Grep", "Edit", "Write"], [8, 7, 3, 3, 1])[0]
        args, output = {
            "Read": ({"path": "src/lib.rs"}, 3_500),
            "Bash": ({"command": store.text(120)}, 700),
            "Grep": ({"pattern": store.text(20)}, 900),
            "Edit": ({"path": "a.rs", "old_string": store.text(250), "new_string": store.text(400)}, 40),
            "Write": ({"path": "b.rs", "content": store.text(2_500)}, 40),
        }[name]
        call, call_id = store.uuid(), f"tool_{store.random.getrandbits(64):x}"
        raw = {"argsRaw": json.dumps(args, ensure_ascii=False)} if self.current else {}
        self.event(
            "tool.call", uuid=call, **place, stepUuid=step_uuid, toolCallId=call_id,
            name=name, args=args, **raw, display={"kind": "generic", **args},
        )  # fmt: skip
        wait = store.random.randrange(2, 3_000)
        result: Json = {"output": store.text(output)}
        if store.random.random() < 0.03:
            result["isError"] = True
        if self.current:
            result["durationMs"] = wait - 0.25
        self.event("tool.result", wait, parentUuid=call, toolCallId=call_id, result=result)
        store.tool_calls += 1

    def step(self, number: int, last: bool) -> None:
        store = self.store
        step_uuid, place = store.uuid(), {"turnId": str(self.turns), "step": number}
        self.event("step.begin", uuid=step_uuid, **place)
        usage = self.call("turn", f"{self.turns}.{number}")
        for kind in ["think", "text"][: store.random.choice([1, 1, 2])]:
            part = {"type": kind, kind: store.text(350)}
            self.event("content.part", uuid=store.uuid(), **place, stepUuid=step_uuid, part=part)
        for _ in range(0 if last else store.random.choice([1, 1, 1, 1, 1, 2, 2])):
            self.tool(place, step_uuid)
        named = {"provider": "openai", "model": self.model} if self.current else {}
        self.event(
            "step.end", uuid=step_uuid, **place, finishReason="end_turn" if last else "tool_use",
            usage=usage, llmFirstTokenLatencyMs=600, llmStreamDurationMs=150,
            messageId=f"chatcmpl-{store.random.getrandbits(96):x}", **named,
        )  # fmt: skip

    def work(self, steps: int) -> None:
        """Append turns until `steps` steps are written, with a rare compaction."""
        store = self.store
        while steps:
            count = min(steps, store.random.randrange(4, 60))
            steps -= count
            prompt = [{"type": "text", "text": store.text(200)}]
            origin = {"kind": "user" if self.agent == "main" else "system_trigger"}
            self.record("turn.prompt", 30_000, input=prompt, origin=origin, turnId=self.turns)
            self.record("context.append_message", message={"role": "user", "content": prompt})
            began = self.now
            for number in range(1, count + 1):
                self.step(number, last=number == count)
            self.record("turn.ended", turnId=self.turns, reason="completed", durationMs=self.now - began)
            if store.random.random() < 0.012:
                self.record("full_compaction.begin", source="auto")
                self.call("session", "")
                self.record("context.apply_compaction", summary=store.text(4_000))
                self.record("full_compaction.complete")
            self.turns += 1


def save(home: Path, store: Store, wires: list[Wire], state: Json) -> str:
    session = f"session_{store.uuid()}"
    folder = home / "sessions" / f"wd_{Path(state['cwd']).name}_000000000000" / session
    for wire in wires:
        path = folder / "agents" / wire.agent / "wire.jsonl"
        path.parent.mkdir(parents=True)
        path.write_text("".join(wire.lines), encoding="utf-8")
    agents = {w.agent: {"type": "main" if w.agent == "main" else "sub"} for w in wires}
    state = {"id": session, "version": 2, "agents": agents, **state}
    (folder / "state.json").write_text(json.dumps(state))
    return session


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--sessions", type=int, default=130)
    parser.add_argument("--subagents", type=int, default=11, help="most per session")
    parser.add_argument("--steps", type=int, default=34, help="per wire")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--other-vendors", action="store_true", help="models that are not Moonshot's")
    args = parser.parse_args()

    store = Store(args.seed, OTHER_VENDORS if args.other_vendors else MODELS)
    today = int(time.time() * 1000) // DAY_MS * DAY_MS
    for index in range(args.sessions):
        start = today - store.random.randrange(7 * DAY_MS, 90 * DAY_MS)
        agents = ["main", *(f"agent-{n}" for n in range(store.random.randint(0, args.subagents)))]
        wires = [Wire(store, a, start + 60_000 * n, index % 2 == 0) for n, a in enumerate(agents)]
        for wire in wires:
            wire.work(args.steps)
        state = {"cwd": f"/home/dev/project{index % 9}", "createdAt": start}
        session = save(args.out, store, wires, state)
        if index % 30 in (14, 29) and index % 60 < 30:
            forked = max(wire.now for wire in wires) + 60_000
            for wire in wires:
                wire.record("forked", forked - wire.now + 5)
            wires[0].work(args.steps)
            save(args.out, store, wires, {**state, "createdAt": forked, "forkedFrom": session})
    sizes = {str(path.relative_to(args.out)): path.stat().st_size for path in args.out.rglob("wire.jsonl")}
    expected = {"models": store.totals, "tool_calls": store.tool_calls, "sizes": sizes}
    (args.out / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
