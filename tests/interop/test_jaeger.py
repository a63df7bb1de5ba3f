from processes import get_json
from servers import bridge, jaeger


def test_a_turn_is_one_tree_with_its_subagent_inside(story, tmp_path):
    with jaeger(tmp_path) as (endpoint, api):
        assert "sent, as traces," in bridge(tmp_path, "init", "--endpoint", endpoint, "--home", story.kimi.home)
        bridge(tmp_path, "export")
        (trace,) = get_json(f"{api}/traces", service="kimi-code", operation="execute_tool Agent")["data"]

    def tree(parent):
        below = [s for s in trace["spans"] if [r["spanID"] for r in s["references"]] == parent]
        return [(s["operationName"], *tree([s["spanID"]])) for s in sorted(below, key=lambda s: s["startTime"])]

    chat = ("chat kimi-k2.5",)
    ((root, first, (tool, *subagent), last),) = tree([])
    assert (root, first, tool, last) == ("invoke_agent agent", chat, "execute_tool Agent", chat)
    assert subagent[0] == ("invoke_agent coder", chat, ("execute_tool Bash",), chat)
    assert not any(span["warnings"] for span in trace["spans"])
