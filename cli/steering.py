"""Pausing, resuming and stopping runs, for the commands and for the dashboard."""

import time

from ..flows.controls import Input, Pause, Resume, StopRequest
from ..flows.errors import PlanloopError
from ..workers.broker import Broker
from ..workers.records import Records
from ..workers.store import Store
from .following import batches

STOP_SECONDS = 30
CONTROLS: dict[str, Input] = {"pause": Pause(), "resume": Resume(), "stop": StopRequest()}


def steer(broker: Broker, run_ids: list[str], control: Input) -> dict[str, bool]:
    """Whether each run changed. A stop returns once the runs have ended."""
    resumes = isinstance(control, Resume)
    for run in (view["run"] for view in Records(broker.redis).views(run_ids)):
        if resumes and run["ended_at"] and len(run_ids) == 1:
            raise PlanloopError(
                f"Run {run['id']} has ended. Go on with `planloop continue -s {run['id']}`."
            )
    store = Store(broker.redis)
    changed = {run_id: store.apply(run_id, control) is not None for run_id in run_ids}
    if resumes and run_ids and broker.is_down:
        broker.open(to_work=True)
        return dict.fromkeys(run_ids, True)
    broker.revive()  # a worker may have left while its run was paused
    if isinstance(control, StopRequest):
        _await_end(broker, run_ids)
    return changed


def _await_end(broker: Broker, run_ids: list[str]) -> None:
    if broker.is_down:
        from ..workers.execution import wind_down

        wind_down(broker, run_ids)
    deadline = time.monotonic() + STOP_SECONDS
    for _ in batches(broker, run_ids):
        if time.monotonic() > deadline:
            return
