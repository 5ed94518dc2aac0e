"""`planloop plans`."""

from pathlib import Path
from typing import Any

import click

from ...flows.errors import Exit, PlanloopError
from ...flows.request import Options
from ...flows.view import View
from ...workers.broker import Broker
from ...workers.checkouts.planfile import PlanOnDisk
from ...workers.intake import discovery
from ...workers.intake.repository import locate
from ...workers.records import Records
from ...workers.setup import settings
from ...workers.store import outline
from .. import options as shared
from ..checklists import checklist_of, counts_of
from ..output import Output
from ..render.runs import clock, state_of
from ..selection import of_repository


@click.command()
@shared.workspace
@shared.with_output
def plans(output: Output, workspace: Path | None) -> int:
    """List the repository's plans, each with its progress and its last run."""
    here = locate(workspace)
    found = discovery.plans_in(here.checkout, settings.load(here.project).plan.dir)
    records = Broker().open()
    views = of_repository(records, here)
    # The newest run of each plan, where a start that was refused hides no real one.
    real = [view for view in views if view["run"]["exit_code"] != Exit.REFUSED]
    last = {view["run"]["plan"]: view for view in reversed(real + views)}
    elsewhere = (name for name, view in last.items() if name and _still_exists(view))
    names = dict.fromkeys([*(here.name_of(path.resolve()) for path in found), *elsewhere])
    rows = [_row(records, name, here.checkout / name, last.get(name)) for name in names]
    for row in rows:
        tasks, run = row["tasks"], row["run"]
        progress = f"{tasks['done']}/{tasks['total']} done" if tasks else row["error"]
        progress += f", {tasks['blocked']} blocked" if tasks and tasks["blocked"] else ""
        ran = f"run {run['id']} of {clock(run['started_at'])}, {state_of(run)}" if run else "no run"
        output.say(f"{row['plan']} (--feature {row['feature']}): {progress}\n  {ran}")
        output.summary(f"{row['plan']} {progress}; {ran}")
    if not rows:
        output.notice(f"There is no plan in {here.checkout}. Write one with `planloop init`.")
    return output.result({"plans": rows})


def _still_exists(view: View) -> bool:
    run = view["run"]
    return any(Path(r, run["plan"]).is_file() for r in (run["repository"], run["worktree"]) if r)


def _row(records: Records, name: str, path: Path, view: View | None) -> dict[str, Any]:
    row = {"plan": name, "feature": discovery.stub_of(path), "run": None, "error": None}
    if view:
        return row | {"run": view["run"], "tasks": checklist_of(records, view)[0]["tasks"]}
    try:
        return row | {"tasks": counts_of(outline(PlanOnDisk(path, Options()).read().plan))}
    except PlanloopError as error:
        return row | {"tasks": None, "error": error.message}
