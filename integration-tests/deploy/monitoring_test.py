import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RULES = ROOT / "deploy/prometheus-alerts.yaml"
PROMTOOL = Path(os.environ["TINE_BIN_DIR"]) / "promtool"

# An hour of a job that is well, as values for each minute.
WELL = {
    "tine_up{}": "1x60",
    "tine_txid{}": "0+50x60",
    "tine_replays_total{}": "0+1x60",
    'tine_lag_records{source="in"}': "500x60",
    'tine_next_offset{source="in"}': "0+900x60",
    'tine_watermark_seconds{source="in"}': "0+60x60",
    'tine_sink_failures_total{sink="out"}': "3x60",
    'tine_records_set_aside_total{reason="late"}': "2x60",
    'tine_records_set_aside_total{reason="tombstones"}': "0+5x60",
    'tine_standby_behind_batches{worker="w"}': "30x60",
    "tine_savepoint_age_seconds{}": "0+60x60",
}
TROUBLES = {
    "TineJobDown": {"tine_up{}": "0x60"},
    "TineBatchKeepsFailing": {"tine_txid{}": "7x60"},
    "TineLagGrows": {'tine_lag_records{source="in"}': "0+100x60"},
    "TineSinkFails": {'tine_sink_failures_total{sink="out"}': "0+9x60"},
    "TineEventTimeStandsStill": {'tine_watermark_seconds{source="in"}': "5x60"},
    "TineRecordsSetAside": {'tine_records_set_aside_total{reason="late"}': "0+1x60"},
    "TineStandbyIsBehind": {'tine_standby_behind_batches{worker="w"}': "0+500x60"},
    "TineSavepointIsOld": {"tine_savepoint_age_seconds{}": "9000+60x60"},
}


def case(changes, alerts):
    series = [
        {"series": name.replace("{", '{tine_job="j",').replace(",}", "}"), "values": values}
        for name, values in (WELL | changes).items()
    ]
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "55m",
        "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts],
    }
    return {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}


class Monitoring(unittest.TestCase):
    def promtool(self, verb, content):
        with tempfile.NamedTemporaryFile("w") as file:
            json.dump(content, file)
            file.flush()
            done = subprocess.run(
                [PROMTOOL, verb, "rules", file.name], capture_output=True, text=True
            )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_each_alert_fires_for_its_trouble_alone(self):
        self.assertCountEqual(re.findall(r"alert: (\w+)", RULES.read_text()), TROUBLES)
        cases = [case({}, []), *(case(changes, [name]) for name, changes in TROUBLES.items())]
        self.promtool("test", {"rule_files": [str(RULES)], "tests": cases})

    def test_the_dashboard_and_the_alerts_ask_for_metrics_that_there_are(self):
        panels = json.loads((ROOT / "deploy/grafana-dashboard.json").read_text())["panels"]
        queries = [
            target["expr"].replace("$__rate_interval", "1m")
            for one in panels
            for target in one["targets"]
        ]
        rules = [{"record": f"q{number}", "expr": query} for number, query in enumerate(queries)]
        self.promtool("check", {"groups": [{"name": "dashboard", "rules": rules}]})
        asked = set(re.findall(r"tine_\w+", " ".join([*queries, RULES.read_text()])))
        known = set(re.findall(r"tine_\w+", (ROOT / "docs/reference.md").read_text()))
        self.assertEqual({name.removesuffix("_bucket") for name in asked} - known, set())
