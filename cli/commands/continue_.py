"""`planloop continue`."""

from pathlib import Path
from typing import Any

import click

from ...flows.controls import Resume
from ...flows.errors import PlanloopError
from ...flows.request import Options
from ...flows.run import Run
from ...workers import drafting
from ...workers.broker import Broker
from ...workers.drafting import Draft
from ...workers.repository import around
from ...workers.store import Store
from .. import options as shared
from ..output import Output
from ..render.follow import conclude, show
from ..run_options import flag, locally, options_from, working
from ..selection import choose
from ..starting import Manner, start_runs


@click.command("continue")
@shared.which_run
@click.option("--note", metavar="TEXT", help="Your answer to the blocker.")
@flag("--done", help="Tick the task that it stopped at: you finished it yourself.")
@working
@locally
@shared.with_output
def continue_(
    output: Output,
    session_id: str | None,
    feature: str | None,
    workspace: Path | None,
    detached: bool,
    verbose: bool,
    hint: bool,
    **flags: Any,
) -> int:
    """Start an ended run's plan again, in its checkout and with its options."""
    broker = Broker()
    records = broker.open()
    view = choose(records, session_id, feature, workspace)
    store = Store(broker.redis)
    run = store.load(view["run"]["id"])
    assert run
    if run.ended_at is None:
        if any(value is not None for value in flags.values()):
            raise PlanloopError(
                f"Run {run.id} has not ended, so its options stand. `planloop stop` it first."
            )
        records = broker.open(to_work=True)
        store.apply(run.id, Resume())
        if not detached:
            show(output, broker, [run.id], verbose)
        return conclude(output, records, [run.id], hint)
    options = options_from(flags, _lasting(run), ask_caller=output.format == "json")
    return start_runs(
        output, broker, [_again(run, options, broker.host)], Manner(detached, verbose, hint)
    )


def _lasting(run: Run) -> Options:
    """The run's options, less those that were meant for one start."""
    options = run.request.options
    return options.but(
        start_at=None,
        after_run=None if run.head else options.after_run,
        note="",
        done=False,
        keep_changes=False,
    )


def _again(run: Run, options: Options, host: str) -> Draft:
    request = run.request
    place, file = request.place, request.file
    if request.source or run.host != host:
        raise PlanloopError(
            f"Run {run.id} has no checkout here. Enqueue it again, or continue it on its host."
        )
    here = around(Path(place.repository if options.as_worktree else place.checkout))
    if here is None:
        raise PlanloopError(f"{place.checkout} is gone. Go on with `planloop start` in a clone.")
    if options.repair_pr:
        return drafting.of_pull_request(here, options.repair_pr, options)
    path = Path(file.path)
    if file.tracked and not path.exists():  # it lives on the run's branch alone
        here, path = around(Path(place.checkout)) or here, Path(place.checkout, file.name)
    return drafting.of_plan(here, path, options, branch=place.branch if run.head else None)
