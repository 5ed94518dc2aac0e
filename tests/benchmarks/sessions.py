"""What planloop's own processes cost while they hold many sessions of a sleeping agent."""

import time
from statistics import median

import psutil

from tests.benchmarks import rig
from tests.benchmarks.tables import MB, judged, ms, sizes, table
from tests.support.project import Project, eventually, is_alive

MOST_MB = 250
MOST_CPU_PERCENT = 5
MOST_LIST_GROWTH = 1.5
SETTLE_SECONDS = 2

SLEEP = f"""
sleep {rig.HUNG_SECONDS} &
echo $! >> "$outside/sleepers"
wait
{rig.REWRITE_ONE_FILE}
"""


def start(project, plans, live):
    """Start these plans, and give the agents' `sleep` processes once there are `live` of them."""
    rig.timed(project, "planloop", "start", *plans, "--as-worktree", "-d")
    noted = project.folder / "sleepers"
    eventually(lambda: noted.exists() and noted.read_text().count("\n") == live, 300)
    time.sleep(SETTLE_SECONDS)
    return [psutil.Process(int(pid)) for pid in noted.read_text().split()]


def list_seconds(project, runs, repeats):
    timings = [rig.timed(project, "planloop", "list") for _ in range(repeats)]
    listed = [timing.output.count(b"running") for timing in timings]
    rig.require(set(listed) == {runs}, f"`list` showed {listed} running, of {runs}")
    return median(timing.seconds for timing in timings)


def own_processes(project, sleepers):
    server, worker = map(psutil.Process, rig.warm_up(project))
    agents = {*sleepers, *(sleeper.parent() for sleeper in sleepers)}
    children = worker.children(recursive=True)
    wrappers = [child for child in children if child not in agents and is_alive(child.pid)]
    rig.require(len(wrappers) >= len(sleepers), "some sessions do not descend from the worker")
    return {
        "worker": [worker],
        "keeper": [worker.parent()],
        "server": [server],
        "wrappers": wrappers,
    }


def cpu_seconds(processes):
    """With that of the children that they have reaped."""
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def usage(groups, window):
    """By group: RSS and PSS in MB, and CPU in percent of a core. Only Linux tells the PSS."""
    began = time.monotonic()
    before = {name: cpu_seconds(processes) for name, processes in groups.items()}
    time.sleep(window)
    spent = {name: cpu_seconds(processes) - before[name] for name, processes in groups.items()}
    seconds = time.monotonic() - began
    found = {}
    for name, processes in groups.items():
        memory = [process.memory_full_info() for process in processes]
        rss = sum(each.rss for each in memory)
        pss = sum(getattr(each, "pss", each.rss) for each in memory)
        found[name] = rss / MB, pss / MB, 100 * spent[name] / seconds
    return found


def finish(project, sleepers):
    rig.require(all(is_alive(sleeper.pid) for sleeper in sleepers), "a session ended early")
    for sleeper in sleepers:
        sleeper.terminate()
    records = rig.records_of(project)
    eventually(lambda: not records.unfinished_ids(), 300)
    for run in (view["run"] for view in records.views(records.all_ids())):
        rig.require(run["state"] == "done", f"{run['plan']}: {run['reason']}")
        rig.require_done(project, 1, run["branch"], run["plan"])


def main():
    chosen = sizes(__doc__, sessions=(50, 4), window=(30.0, 2.0), repeats=(21, 3))
    count = chosen.sessions
    rig.require(count > 1, "--sessions takes 2 or more")
    plans = [f"plan-{n}.md" for n in range(count)]
    with rig.scratch() as folder:
        project = Project(folder)
        project.env["PLANLOOP_SESSIONS"] = str(count)
        rig.shell_agent(project, SLEEP)
        project.commit(dict.fromkeys(plans, rig.checklist(1)))
        start(project, plans[:1], live=1)
        one = list_seconds(project, 1, chosen.repeats)
        sleepers = start(project, plans[1:], live=count)
        groups = own_processes(project, sleepers)
        used = usage(groups, chosen.window)
        many = list_seconds(project, count, chosen.repeats)
        finish(project, sleepers)
    rows = [[name, len(groups[name]), *(f"{x:.1f}" for x in used[name])] for name in groups]
    totals = zip(
        zip(*used.values(), strict=True), (MOST_MB, MOST_MB, MOST_CPU_PERCENT), strict=True
    )
    judgements = [judged(sum(column), most, "{:.1f}") for column, most in totals]
    rows.append(["all", sum(map(len, groups.values())), *judgements])
    table([f"{count} sessions", "Processes", "RSS, MB", "PSS, MB", "CPU, % of a core"], rows)
    print(
        f"\nCPU is over {chosen.window:g} s. RSS counts a shared page once for each process, and "
        f"PSS once in all. `list` takes {ms(one)} ms with one run and {ms(many)} ms with {count}, "
        f"a ratio of {judged(many / one, MOST_LIST_GROWTH)}."
    )
