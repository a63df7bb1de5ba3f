"""Agents that write to a home now, line by line, as Kimi Code 2.11 does."""

from __future__ import annotations

import itertools
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from make_store import Json, Store, Wire
from stores import Home

LINES_PER_CALL = 7
ALIAS, MODEL = "kimi-code/k3", "k3"
SOURCE = Store(0, {ALIAS: MODEL})
# Each call has its own count of output tokens, above any in a generated store, and is known by it.
OUTPUTS = itertools.count(10_000)


def now() -> int:
    return time.time_ns() // 10**6


class Agent:
    def __init__(self, home: Home, wire: Path) -> None:
        self.home, self.wire, self.name = home, wire, wire.parent.name
        # When the line that completes each call was written, by the call's output tokens.
        self.written: dict[int, float] = {}
        # Past the turns of any wire that it resumes.
        self.turn, self.step = 1_000_000, 0

    def begin_turn(self) -> None:
        self.turn, self.step = self.turn + 1, 0
        origin = {"kind": "user" if self.name == "main" else "system_trigger"}
        self.record("turn.prompt", input=[{"type": "text", "text": SOURCE.text(200)}], origin=origin, turnId=self.turn)

    def end_turn(self) -> None:
        self.record("turn.ended", turnId=self.turn, reason="completed", durationMs=1)

    def end_turn_with_a_call(self) -> None:
        """A turn with none is a sign of a new format."""
        for _ in self.call_lines():
            pass
        self.end_turn()

    def call_lines(self) -> Iterator[None]:
        """Writes one line of a call with one tool each time that it is advanced."""
        self.step += 1
        output, step, tool = next(OUTPUTS), SOURCE.uuid(), SOURCE.uuid()
        place, ids = {"turnId": str(self.turn), "step": self.step}, {"toolCallId": f"tool_{output}"}
        usage = {"inputOther": 900, "output": output, "inputCacheRead": 40_000, "inputCacheCreation": 0}
        self._event("step.begin", uuid=step, **place)
        yield
        self.record("usage.record", model=ALIAS, usage=usage, usageScope="turn")
        yield
        for kind in ("think", "text"):
            part = {"type": kind, kind: SOURCE.text(350)}
            self._event("content.part", uuid=SOURCE.uuid(), **place, stepUuid=step, part=part)
            yield
        self._event("tool.call", uuid=tool, **place, stepUuid=step, **ids, name="Read", args={"path": "src/lib.rs"})
        yield
        self._event("tool.result", parentUuid=tool, **ids, result={"output": SOURCE.text(3_500), "durationMs": 4.25})
        yield
        self.written[output] = time.perf_counter()
        self._event(
            "step.end", uuid=step, **place, finishReason="tool_use", usage=usage, llmFirstTokenLatencyMs=600,
            llmStreamDurationMs=150, messageId=f"chatcmpl-{output}", provider="openai", model=MODEL,
        )  # fmt: skip
        self.home.models[MODEL].update(usage, calls=1)
        self.home.tool_calls += 1
        self.home.recent_outputs.append(output)
        yield

    def work(self, calls: int, pause: float = 0) -> None:
        """One turn, with a pause after each line."""
        self.begin_turn()
        for _ in range(calls):
            for _ in self.call_lines():
                time.sleep(pause)
        self.end_turn()

    def record(self, type_: str, **fields: Any) -> None:
        self.append(json.dumps({"type": type_, "agentId": self.name, **fields, "time": now()}, separators=(",", ":")))

    def append(self, line: str) -> None:
        with self.wire.open("a", encoding="utf-8") as file:
            file.write(line.rstrip("\n") + "\n")

    def _event(self, type_: str, **fields: Any) -> None:
        self.record("context.append_loop_event", event={"type": type_, **fields})


class Session:
    """A new session, whose files appear in Kimi Code's order and at about its pace."""

    def __init__(self, home: Home) -> None:
        name = f"session_{SOURCE.uuid()}"
        self.home, self.folder = home, home.path / "sessions" / "wd_project0_000000000000" / name
        self.state: Json = {"id": name, "version": 2, "cwd": "/home/dev/project0", "createdAt": now(), "agents": {}}
        self.folder.mkdir(parents=True)
        time.sleep(0.01)
        self._save_state()
        time.sleep(0.01)
        self.main = self._add_agent("main", {"type": "main"})
        for folder in ("logs", "notify", "presence"):
            (self.folder / folder).mkdir()

    def spawn(self) -> Agent:
        name = f"agent-{len(self.state['agents']) - 1}"
        agent = self._add_agent(name, {"type": "sub", "parentAgentId": "main"})
        self.main.record("subagent.spawned", subagentId=name, subagentName="coder", parentAgentId="main")
        return agent

    def finish(self, agent: Agent) -> None:
        self.main.record("subagent.completed", subagentId=agent.name, resultSummary=SOURCE.text(200))

    def _add_agent(self, name: str, entry: Json) -> Agent:
        agent = Agent(self.home, self.folder / "agents" / name / "wire.jsonl")
        agent.wire.parent.mkdir(parents=True)
        for line in Wire(SOURCE, name, now() - 10, current=True).lines:
            agent.append(line)
        self.state["agents"][name] = entry
        self._save_state()
        return agent

    def _save_state(self) -> None:
        draft = self.folder / "state.json.tmp"
        draft.write_text(json.dumps(self.state))
        draft.replace(self.folder / "state.json")
