from contextlib import ExitStack

from kimi_code import Kimi
from processes import free_port, running, wait_until
from servers import attributes, billed, billed_tokens, configure, prometheus, recorder
from tools import BRIDGE

CONFIG = """\
metric_interval = "500ms"

[destinations.collector]
endpoint = "{collector}"

[destinations.prometheus]
endpoint = "{prometheus}"
signals = ["metrics"]
"""


def test_one_bridge_feeds_the_collector_and_prometheus_through_an_outage_of_one(tmp_path):
    kimi, port = Kimi(tmp_path / "user"), free_port()
    ledger = kimi.mock.ledger

    def wait_for_totals(server, what):
        wait_until(lambda: server.tokens() == billed_tokens(ledger), what)

    with recorder(tmp_path, token=None) as collector, ExitStack() as uptime:
        store = uptime.enter_context(prometheus(tmp_path, port))
        configure(kimi.user, CONFIG.format(collector=collector.http, prometheus=store.otlp))
        with running(BRIDGE, "run", home=kimi.user) as process:
            kimi.ask("echo", "before")
            assert process.poll() is None, "the bridge exited"
            wait_for_totals(store, "Prometheus before its outage")

            uptime.close()
            # One adds to series that Prometheus has, and one makes new ones.
            for label, flags in [("old", ["--continue"]), ("new", ["--model", "small"])]:
                kimi.ask("echo", label, *flags)
                wait_until(lambda: collector.usage() == billed(ledger), "the Collector's calls meanwhile", seconds=10)
            wait_for_totals(collector, "the Collector's counters meanwhile")

            store = uptime.enter_context(prometheus(tmp_path, port))
            wait_for_totals(store, "Prometheus to catch up")
            kimi.ask("subagent", "after", "--continue")
            wait_for_totals(store, "Prometheus after its outage")
            wait_for_totals(collector, "the Collector's counters")

        assert store.tokens() == billed_tokens(ledger)
        (calls,) = store.query("sum(kimi_code_api_request_count_total)")
        assert int(calls["value"][1]) == len(ledger)
        queues_in_prometheus = [result["metric"] for result in store.query("kimi_otel_queued")]
    assert collector.usage() == billed(ledger)
    assert collector.tokens() == billed_tokens(ledger)

    gauges = [metric for metric in collector.items("Metrics", "metrics") if metric["name"] == "kimi_otel.queued"]
    queues_in_collector = [attributes(point) for metric in gauges for point in metric["gauge"]["dataPoints"]]
    assert "collector" in {labels.get("destination") for labels in queues_in_collector}
    assert "prometheus" in {labels.get("destination") for labels in queues_in_prometheus}
