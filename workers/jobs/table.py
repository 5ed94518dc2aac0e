"""Each kind of job, and its handler."""

from collections.abc import Callable
from typing import Any

from ...flows import jobs
from ...flows.outcomes import Outcome
from ..context import Context
from . import (
    check,
    claim,
    close,
    commit,
    notify,
    poll,
    prepare,
    publish,
    push,
    refresh,
    session,
    sync,
    wait,
)

HANDLERS: dict[type[jobs.BaseJob], Callable[[Context, Any], Outcome]] = {
    jobs.Claim: claim.handle,
    jobs.Await: wait.handle,
    jobs.Prepare: prepare.handle,
    jobs.Setup: prepare.set_up,
    jobs.Refresh: refresh.handle,
    jobs.Session: session.handle,
    jobs.Commit: commit.handle,
    jobs.Check: check.handle,
    jobs.Sync: sync.handle,
    jobs.Push: push.handle,
    jobs.Publish: publish.handle,
    jobs.Poll: poll.handle,
    jobs.Notify: notify.handle,
    jobs.Close: close.handle,
}
