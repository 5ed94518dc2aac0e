"""One worker against several, on plans whose sessions sleep. Each worker has one session slot."""

import time
from collections import Counter

from tests.benchmarks.rig import REWRITE_ONE_FILE, require, scratch, shell_agent
from tests.benchmarks.tables import sizes, table
from tests.support.team import team_in

TARGET_SHARE = 3.5 / 4


def measure(workers, plans, sleep):
    """The seconds from the first enqueue to the last run's end, and each worker's runs."""
    with scratch() as folder, team_in(folder, "appendfsync always") as team:
        shell_agent(team.project, f"sleep {sleep}; {REWRITE_ONE_FILE}")
        names = team.plans(plans, tasks=1)
        for number in range(workers):
            team.worker(f"w{number}", sessions=1)
        began = time.time()
        run_ids = [team.submit(name) for name in names]
        while team.records.unfinished_ids():
            require(all(worker.process.poll() is None for worker in team.workers), "a worker left")
            time.sleep(0.5)
        runs = [team.run(run_id) for run_id in run_ids]
        for run in runs:
            require(run["exit_code"] == 0 and len(team.pushed(run["branch"])) == 1, run["reason"])
        shares = sorted(Counter(run["host"] for run in runs).values())
        return max(run["ended_at"] for run in runs) - began, ", ".join(map(str, shares))


def main():
    size = sizes(__doc__, plans=(40, 4), workers=(4, 2), sleep=(5.0, 0.2))
    target = size.workers * TARGET_SHARE

    def rows():
        alone, shares = measure(1, size.plans, size.sleep)
        yield 1, f"{alone:.1f}", shares, ""
        together, shares = measure(size.workers, size.plans, size.sleep)
        verdict = "met" if alone / together >= target else "**missed**"
        speed = f"{alone / together:.2f} (≥ {target:g}: {verdict})"
        yield size.workers, f"{together:.1f}", shares, speed

    print(f"{size.plans} plans of one task, whose session sleeps for {size.sleep:g} s.\n")
    table(["Workers", "Seconds", "Runs per worker", "Times as fast"], rows())
