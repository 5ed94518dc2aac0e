"""`planloop list`."""

import click

from ...workers.broker import Broker
from .. import options as shared
from ..output import Output
from ..render.runs import data_of_many, listed, name_of, next_of, progress_of, state_of

JOBS_SHOWN = 3


@click.command("list")
@click.option("--active", is_flag=True, help="Only the unfinished runs.")
@click.option("--all", "everything", is_flag=True, help="Every stored run.")
@shared.with_output
def list_(output: Output, active: bool, everything: bool) -> int:
    """List every repository's unfinished runs, and those that ended in the last day."""
    records = Broker().open()
    ids = (
        records.unfinished_ids()
        if active
        else records.all_ids()
        if everything
        else records.recent_ids()
    )
    views = listed(records.views(ids))
    lines = []
    for view in views:
        run = view["run"]
        lines += [
            f"{run['id']}  {name_of(run)} on {run['branch']}: {progress_of(view)}",
            f"  {state_of(run)}",
            f"  in {run['worktree'] or run['repository']}",
            *([f"  Next: {next_of(run)}"] if run["next"] else []),
        ]
        output.summary(f"{run['id']} {name_of(run)} {state_of(run)}; {progress_of(view)}")
    output.say("\n".join(lines) or "No runs. Start one with `planloop start`.")
    if output.format != "json":
        return 0
    return output.result({"runs": data_of_many(records, views, JOBS_SHOWN)})
