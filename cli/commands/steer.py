"""`planloop pause`, `resume` and `stop`."""

from pathlib import Path
from typing import Any

import click

from ...flows.controls import Input, Pause, Resume, StopRequest
from ...workers.broker import Broker
from ...workers.records import Records
from .. import options as shared
from ..output import Output
from ..render.runs import data_of, name_of, next_of, state_of
from ..selection import choose, unfinished_in
from ..steering import steer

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
    changed = steer(broker, run_ids, control)
    records = Records(broker.redis, broker.is_down)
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
