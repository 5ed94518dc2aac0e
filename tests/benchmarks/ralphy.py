"""ralphy, another runner of plans: installing it, and driving it as fast as it will go."""

import json
import platform
import subprocess
import sys
from itertools import groupby

import platformdirs

from tests.benchmarks import rig
from tests.support.programs import need

VERSION = "4.7.2"

METHOD = (
    f"ralphy {VERSION} runs as its native binary, without its Node launcher. It merges only when "
    "a command ends, so a later `parallel_group` never sees an earlier one's files: each level of "
    "a graph is a command of its own, and the times are added. Levels of one task run together in "
    "its sequential mode, which needs no worktree or merge. It runs no checks and makes no task's "
    "commit, but tells the agent to, so there the agent runs the same check and commits."
)


def install():
    folder = platformdirs.user_cache_path("planloop-benchmarks") / f"ralphy-{VERSION}"
    machine = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    binary = folder / "node_modules/ralphy-cli/dist" / f"ralphy-{sys.platform}-{machine}"
    if not (installed := folder / "installed").exists():
        folder.mkdir(parents=True, exist_ok=True)
        switches = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefix", folder]
        command = [need("npm"), "install", *switches, f"ralphy-cli@{VERSION}"]
        subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr)
        installed.touch()
    return binary


def run(binary, project, workload, lanes):
    """Carry out the workload on main, and give the seconds that it took."""
    batches = []
    for alone, levels in groupby(workload.levels(), lambda level: len(level) == 1):
        if alone:
            batches.append(([level[0] for level in levels], []))
        else:
            batches += [(level, ["--parallel", "--max-parallel", lanes]) for level in levels]
    files = {f"tasks-{n}.yaml": _yaml(tasks) for n, (tasks, _) in enumerate(batches)}
    # Ignored files spare it a stash around each merge.
    project.write(files | {".git/info/exclude": "tasks-*.yaml\n.ralphy*\n"})
    return sum(
        rig.timed(project, binary, "--yaml", name, "--no-browser", *mode).seconds
        for name, (_, mode) in zip(files, batches, strict=True)
    )


def _yaml(tasks):
    """JSON is YAML."""
    rows = [{"title": task.title, "completed": False, "parallel_group": 1} for task in tasks]
    return json.dumps({"tasks": rows})
