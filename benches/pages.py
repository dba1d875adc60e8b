"""Times each page of the dashboard on 13 months of a large fleet, against a `query` that sums the whole ledger."""

import http.client
import json
import os
import statistics
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

import data
from bench import CLOCK, built, common_options, timed

TARGET_MS = 300
APPROVALS = 200
WHOLE_LEDGER = "select team, state, sum(cost) as cost from ledger group by 1, 2"
PAGES = [
    "/",
    "/?period=2026-W08",
    "/?team=team-5",
    "/teams",
    "/runs",
    "/runs?search=train-42",
    "/run?run=slurm/1234",
    "/fleet",
    "/commitments",
    "/advice",
    "/approvals",
    "/approval?id=199",
    "/alerts",
    "/ledger",
    "/ledger?team=team-5&state=wasted",
    "/health",
    "/statement",
]


def fetch(link: SplitResult, path: str) -> tuple[float, str]:
    started = time.perf_counter()
    connection = http.client.HTTPConnection(link.netloc)
    connection.request("GET", path, headers={"Authorization": "Bearer " + link.query.removeprefix("token=")})
    response = connection.getresponse()
    body = response.read().decode()
    if response.status != 200:
        sys.exit(f"{path} gave {response.status}")
    return time.perf_counter() - started, body


def view_twice(gpuledger: list[str | Path], february: float) -> list[float]:
    """The seconds of each page's first view on a new server, and then those of each page's second view."""
    with subprocess.Popen([*gpuledger, "serve", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            link = urlsplit(next(line for line in server.stdout or [] if "token=" in line).split()[-1])
            seconds, bodies = zip(*[fetch(link, path) for path in PAGES * 2])
        finally:
            server.terminate()
    if f"${february:,.2f}" not in bodies[0]:
        sys.exit(f"the overview does not show the ledger's {february}")
    if bodies[0] != bodies[len(PAGES)]:
        sys.exit("the overview's second view differs from its first")
    return list(seconds)


def main() -> None:
    parser = common_options(__doc__)
    parser.add_argument("--gpus", type=int, default=2000)
    arguments = parser.parse_args()
    folder = data.fleet_history(arguments.folder.resolve(), arguments.gpus, arguments.gpus * 10)
    gpuledger = [arguments.binary or built(), "--config", folder / "gpuledger.toml", "--as-of", CLOCK]
    timed(*gpuledger, "run", "--quiet")

    def figure(sql: str) -> float:
        return float(json.loads(timed(*gpuledger, "query", sql, "--format", "json").output)[0]["figure"])

    # An emergency is the one approval that a single account can make.
    for number in range(int(figure("select count(*) as figure from approvals")), APPROVALS):
        day = data.YEAR[0] + timedelta(number * 390 // APPROVALS)
        launch = ["--instance-type", "p4d.24xlarge", "--count", "8", "--team", f"team-{number % data.TEAMS}"]
        timed(*gpuledger[:3], "--as-of", str(day), "gate", "check", *launch, "--emergency", "benchmark")

    february = figure("select sum(cost) as figure from ledger where billing_period = '2026-02'")
    rounds = [[timed(*gpuledger, "query", WHOLE_LEDGER).seconds, *view_twice(gpuledger, february)] for _ in range(arguments.rounds)]
    baseline, *medians = (statistics.median(times) for times in zip(*rounds))
    print("| Page | First view | Against the query | Later view | Against the query |\n|---|--:|--:|--:|--:|")
    for path, first, later in zip(PAGES, medians, medians[len(PAGES) :]):
        print(f"| `{path}` | {first * 1000:.0f} ms | {first / baseline:.2f} × | {later * 1000:.0f} ms | {later / baseline:.2f} × |")
    rows, runs = figure("select count(*) as figure from ledger"), figure("select count(*) as figure from runs")
    slow = sum(seconds * 1000 > TARGET_MS for seconds in medians)
    print(f"\nThe query took {baseline * 1000:.0f} ms over {rows:,.0f} rows and {runs:,.0f} runs. {slow} views took over {TARGET_MS} ms.")
    print(f"{arguments.gpus:,} GPUs, {os.cpu_count()} cores; median of {arguments.rounds}.")


if __name__ == "__main__":
    main()
