"""The real Kimi Code shows our line in its footer."""

import json
import shlex

from kimi_code import Kimi
from processes import wait_until
from servers import bridge, configure
from tools import BRIDGE


def test_the_footer_has_the_cost_of_the_session_and_of_the_day(tmp_path):
    kimi = Kimi(tmp_path)
    configure(tmp_path, '[prices."kimi-k2.5"]\ninput = 1000\noutput = 1000\ncache_read = 1000')
    kimi.ask("plain", "earlier")
    earlier = kimi.sessions()
    kimi.ask("subagent", "this one")
    report = json.loads(bridge(tmp_path, "report", "--by", "session", "--json"))
    (session,) = (row for row in report["rows"] if row["session"] not in earlier)
    command = json.dumps(shlex.join([str(BRIDGE), "statusline"]))
    (kimi.home / "tui.toml").write_text(f"[status_line]\ncommand = {command}\n")
    wanted = f"session ${session['cost_usd']:.2f} · today ${report['totals']['cost_usd']:.2f} · cache"
    with kimi.terminal() as ui:
        wait_until(lambda: wanted in ui.screen(), wanted, seconds=20)
