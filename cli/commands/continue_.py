"""`planloop continue`."""

from pathlib import Path
from typing import Any

import click

from ...flows.controls import Resume
from ...flows.errors import PlanloopError
from ...flows.request import Options
from ...flows.run import Run
from ...workers.broker import Broker
from ...workers.checkouts.planfile import PlanOnDisk
from ...workers.intake import discovery, drafting
from ...workers.intake.repository import Location, locate
from ...workers.pools import enqueueing
from ...workers.records import Records
from ...workers.setup import settings
from ...workers.store import Store
from .. import options as shared
from .. import planning
from ..output import Output
from ..render.follow import conclude, show
from ..run_options import flag, locally, options_from, working
from ..selection import NoRun, choose
from ..starting import Manner, start_runs


@click.command("continue")
@shared.which_run
@click.option("--note", metavar="TEXT", help="Your answer to the blocker, or what to refine.")
@flag("--done", help="Tick the task that it stopped at: you finished it yourself.")
@click.option("--refine", is_flag=True, help="Work on the plan with Claude, and start no run.")
@working
@locally
@shared.with_output
def continue_(
    output: Output,
    session_id: str | None,
    feature: str | None,
    workspace: Path | None,
    refine: bool,
    detached: bool,
    verbose: bool,
    hint: bool,
    **flags: Any,
) -> int:
    """Start an ended run's plan again, in its checkout and with its options, or refine the plan.

    A plan that has had no run is started, on a branch of its own.
    """
    broker, manner = Broker(), Manner(detached, verbose, hint)
    run = _run_meant(broker, session_id, feature, workspace)
    has_flags = any(value is not None for value in flags.values())
    if run and run.ended_at is None:
        if has_flags or refine:
            raise PlanloopError(
                f"Run {run.id} has not ended, so it stands as it is. `planloop stop` it first."
            )
        return _resume(output, broker, run, manner)
    earlier = drafting.lasting_options(run) if run else Options(create_branch=True)
    options = options_from(flags, earlier, ask_caller=output.format == "json")
    if run and run.request.source and not refine:
        run_id, remark = enqueueing.again(broker.redis, run, options)
        output.notice(remark)
        return _follow(output, broker, run_id, manner)
    may_ask = output.is_interactive and not (has_flags or session_id or detached)
    if run:
        if refine or (may_ask and run.request.file.name and _wants_to_refine()):
            return planning.refine(output, *_plan_of(run, options, broker.host))
        return start_runs(output, broker, [drafting.of_run(run, options, broker.host)], manner)
    here = locate(workspace)
    path = discovery.plan_meant(here.checkout, settings.load(here.project).plan.dir, feature)
    output.notice(f"{here.name_of(path)} has had no run yet.")
    if refine or (may_ask and _wants_to_refine()):
        return planning.refine(output, here, PlanOnDisk(path.resolve(), options))
    return start_runs(output, broker, [drafting.of_plan(here, path, options)], manner)


def _run_meant(
    broker: Broker, session_id: str | None, feature: str | None, workspace: Path | None
) -> Run | None:
    try:
        view = choose(broker.open(), session_id, feature, workspace)
    except NoRun:
        return None
    return Store(broker.redis).load(view["run"]["id"])


def _resume(output: Output, broker: Broker, run: Run, manner: Manner) -> int:
    if not run.request.source:
        broker.open(to_work=True)
    Store(broker.redis).apply(run.id, Resume())
    return _follow(output, broker, run.id, manner)


def _follow(output: Output, broker: Broker, run_id: str, manner: Manner) -> int:
    if not manner.detached:
        show(output, broker, [run_id], manner.verbose)
    return conclude(output, Records(broker.redis), [run_id], manner.hint)


def _wants_to_refine() -> bool:
    choices = click.Choice(["run", "refine"], case_sensitive=False)
    return click.prompt("Run the plan, or refine it with Claude", "run", type=choices) == "refine"


def _plan_of(run: Run, options: Options, host: str) -> tuple[Location, PlanOnDisk]:
    """The copy that has the run's ticks, or the main checkout's when its worktree is gone."""
    request = run.request
    if not request.file.name:
        raise PlanloopError(f"Run {run.id} repaired a pull request, and has no plan to refine.")
    in_main = not (request.file.tracked and Path(request.place.checkout).exists())
    here = drafting.checkout_of(run, host, main=in_main)
    return here, PlanOnDisk.of(request.but(options=options), here.checkout)
