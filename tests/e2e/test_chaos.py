"""Many plans under random kills. `make chaos` runs the long form; CHAOS_SEED picks another seed."""

import json
import os
import random
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.github import serve_github
from tests.support.programs import need
from tests.support.project import eventually, processes_of

LONG = os.environ.get("CHAOS") == "long"
PLANS, TASKS, KILLS = (20, 10, 100) if LONG else (3, 4, 6)
KINDS = {"worker": "workers.service", "server": "valkey-server", "agent": "agent.py"}
SEED = int(os.environ.get("CHAOS_SEED", "1"))


def processes(project):
    """This project's, each with what it is."""
    found = []
    for process in processes_of(project.folder):
        with suppress(psutil.Error):
            line = "" if process.name() == "sh" else " ".join(process.cmdline())
            found.append((next((k for k, words in KINDS.items() if words in line), ""), process))
    return found


def pause_until_a_job_ends(project, rng):
    """Kills that come faster than a worker starts would meet no job at all."""
    jobs = Path(project.env["PLANLOOP_HOME"]).glob
    before, deadline = len(list(jobs("runs/*/jobs/*"))), time.monotonic() + 1.5
    while len(list(jobs("runs/*/jobs/*"))) == before and time.monotonic() < deadline:
        time.sleep(0.02)
    time.sleep(rng.uniform(0, 0.15))


@pytest.mark.parametrize(
    "victims", [("worker", "server"), ("worker", "server", "agent")], ids="+".join
)
def test_every_plan_finishes_with_nothing_done_twice(lone_project, victims):
    need("gh")
    project, rng = lone_project, random.Random(SEED)
    stubs = [f"p{number}" for number in range(PLANS)]
    # Every other plan has independent tasks, and so uses both of its lanes.
    project.commit(
        {
            f"{stub}.md": "".join(
                f"- [ ] Add {stub} t{n}{' {after=none}' * (at % 2)}\n" for n in range(TASKS)
            )
            for at, stub in enumerate(stubs)
        }
    )
    project.agent(sh=f'echo done > "$PLANLOOP_TASK.txt"; sleep {2 if LONG else 0.5}')
    project.configure(
        pr={"repo": "acme/widgets"}, ci={"pollSeconds": 0.01}, checks={"task": ["true"]}
    )
    killed = Counter()
    with serve_github(project.origin, project.env) as hub:
        in_lanes = [f"{stub}.md" for stub in stubs[1:]][: PLANS // 2 + 1]
        alone = [f"{stub}.md" for stub in stubs if f"{stub}.md" not in in_lanes]
        project.planloop("start", *in_lanes, "--as-worktree", "--parallel", "2", "-d")
        project.planloop("start", *alone, "--as-worktree", "-d")
        while killed.total() < KILLS:
            pause_until_a_job_ends(project, rng)
            kind = rng.choice(victims)
            if targets := [process for what, process in processes(project) if what == kind]:
                with suppress(psutil.NoSuchProcess):
                    rng.choice(targets).kill()
                    killed[kind] += 1
            elif not any(what == "worker" for what, _ in processes(project)):
                project.planloop("list")

        def runs():
            return [run["run"] for run in project.planloop("list", "--json").data["runs"]]

        unfinished = sum(not run["ended_at"] for run in runs())
        eventually(lambda: time.sleep(1) or all(run["ended_at"] for run in runs()), 600)

    assert [run["reason"] for run in runs() if run["state"] != "done"] == []
    assert sorted(pull.branch for pull in hub.pulls) == sorted(f"feat/{stub}" for stub in stubs)
    for stub in stubs:
        branch = f"origin/feat/{stub}"
        assert len(set(project.trailers(branch))) == len(project.subjects(branch)) == TASKS
        assert project.git("show", f"{branch}:{stub}.md").count("[x]") == TASKS
        assert sum(name.endswith(".txt") for name in project.files(branch)) == TASKS
    calls = project.sessions() + project.sessions("wrap-up")
    assert sum(not call.resumed for call in calls) <= PLANS * (TASKS + 1) + killed["agent"]
    repeated = len(calls) - PLANS * (TASKS + 1)
    assert 0 <= repeated <= killed["agent"]
    project.planloop("down")
    eventually(lambda: not processes(project), 10)
    print(f"\nkills {json.dumps(killed)}; {unfinished} plans outlasted; {repeated} repeats")
