"""Measures the forecast's error and the anomaly rule's alarms on the demo's invented company.

usage: rules.py BINARY
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

CLOCK = "2026-05-01T06:00:00Z"
# The demo starts on 1 January, which leaves that month as history.
DAYS = ["--from", "2026-02-01", "--to", "2026-04-30"]
EACH_FORECAST = """
severity = "info"
title = ""
message = ""
sql = '''select name || '/' || to_char($as_of, '%Y-%m-%d') as key, team, forecast as cost
    from forecasts where billing_period = to_char($as_of, '%Y-%m')'''
"""


def gpuledger(folder: Path, *words: str) -> list[dict[str, Any]]:
    command = [sys.argv[1], "--config", str(folder / "gpuledger.toml"), "--quiet", *words, "--format", "json"]
    rows: list[dict[str, Any]] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return rows


def report_forecasts(folder: Path) -> None:
    budgets = gpuledger(folder, "query", "select team, billing_period, spent from budgets")
    actual = {(row["team"], row["billing_period"]): row["spent"] for row in budgets}
    forecasts = gpuledger(folder, "rules", "backtest", *DAYS, "--rule", "each-forecast")
    print("| Forecast on days | Forecasts | Mean error | Worst |\n|---|--:|--:|--:|")
    for first, last in [(1, 7), (8, 14), (15, 21), (22, 30)]:
        made = [row for row in forecasts if first <= int(row["day"][8:]) <= last]
        errors = [abs(row["cost"] / actual[row["team"], row["day"][:7]] - 1) for row in made]
        print(f"| {first} to {last} | {len(errors)} | {statistics.mean(errors):.1%} | {max(errors):.1%} |")


def report_anomalies(folder: Path) -> None:
    sql = "select count(distinct team) * count(distinct day) as n from daily_costs where day >= '2026-02-01'"
    alarms = gpuledger(folder, "rules", "backtest", *DAYS, "--rule", "spend-anomaly")
    print(f"\nspend-anomaly fired on {len(alarms)} of {gpuledger(folder, 'query', sql)[0]['n']} team-days.")
    for alarm in alarms:
        print(f"- {alarm['title']}")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        subprocess.run([sys.argv[1], "--as-of", CLOCK, "--quiet", "demo", scratch], check=True, stdout=subprocess.DEVNULL)
        (folder / "rules").mkdir()
        (folder / "rules" / "each-forecast.toml").write_text(EACH_FORECAST)
        settings = folder / "gpuledger.toml"
        settings.write_text("rules_dir = 'rules'\n" + settings.read_text())
        report_forecasts(folder)
        report_anomalies(folder)


if __name__ == "__main__":
    main()
