"""`planloop pause`, `resume` and `stop`."""

import time
from pathlib import Path
from typing import Any

import click

from ...flows.controls import Input, Pause, Resume, StopRequest
from ...flows.errors import PlanloopError
from ...workers.broker import Broker
from ...workers.records import Records
from ...workers.store import Store
from .. import options as shared
from ..following import batches
from ..output import Output
from ..render.runs import data_of, name_of, next_of, state_of
from ..selection import choose, unfinished_in

STOP_SECONDS = 30

steering = shared.together(
    click.command(),
    shared.which_run,
    click.option("--all", "every", is_flag=True, help="Every unfinished run of the repository."),
    shared.with_output,
)


@steering
def pause(output: Output, **which: Any) -> int:
    """Hold a run once its running task has ended and is committed."""
    return _steer(output, Pause(), **which)


@steering
def resume(output: Output, **which: Any) -> int:
    """Let a paused run go on, with the plan as it reads now."""
    return _steer(output, Resume(), **which)


@steering
def stop(output: Output, **which: Any) -> int:
    """End a run now. Its running task is marked blocked, and its work is kept."""
    return _steer(output, StopRequest(), **which)


def _steer(
    output: Output,
    control: Input,
    every: bool,
    session_id: str | None,
    feature: str | None,
    workspace: Path | None,
) -> int:
    broker = Broker()
    records = broker.open()
    views = (
        unfinished_in(records, workspace)
        if every
        else [choose(records, session_id, feature, workspace)]
    )
    run_ids = [view["run"]["id"] for view in views]
    if isinstance(control, Resume) and not every and views[0]["run"]["ended_at"]:
        raise PlanloopError(
            f"Run {run_ids[0]} has ended. Go on with `planloop continue -s {run_ids[0]}`."
        )
    store = Store(broker.redis)
    changed = {run_id: store.apply(run_id, control) is not None for run_id in run_ids}
    if records.down and isinstance(control, Resume) and run_ids:
        records, changed = broker.open(to_work=True), dict.fromkeys(run_ids, True)
    if isinstance(control, StopRequest):
        _await_end(broker, records, run_ids)
    data = []
    for view in records.views(run_ids):
        run = view["run"]
        output.say(
            f"{run['id']} {name_of(run)}: {'' if changed[run['id']] else 'already '}{state_of(run)}"
        )
        if run["ended_at"]:
            for blocked in view["blocked"]:
                output.say(f'  blocked: "{blocked["text"]}": {blocked["blocker"]}')
        if run["state"] in ("stopped", "paused"):
            output.say(f"  Next: {next_of(run)}")
        data.append({**data_of(records, view), "changed": changed[run["id"]]})
    if not run_ids:
        output.say("No run is unfinished.")
    return output.result({"runs": data, "changed": any(changed.values())} if every else data[0])


def _await_end(broker: Broker, records: Records, run_ids: list[str]) -> None:
    if records.down:
        from ...workers.execution import wind_down

        wind_down(broker, run_ids)
    deadline = time.monotonic() + STOP_SECONDS
    for _ in batches(broker, run_ids):
        if time.monotonic() > deadline:
            return
