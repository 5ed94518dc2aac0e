"""Enqueueing a run whose draft has passed preflight."""

import secrets
import shutil
import time

from ...flows.errors import PlanloopError
from ...flows.request import Request
from ...flows.run import Run
from .. import environment
from ..broker import Broker
from ..home import digest, run_folder
from ..records import Records
from ..store import Store
from .drafting import Draft


def launch(broker: Broker, draft: Draft) -> Run:
    request = draft.request
    _refuse_other_branch(Records(broker.redis), draft, broker.host)
    run = Run(
        id=new_id(),
        started_at=time.time(),
        request=request,
        plan=draft.plan,
        host=broker.host,
        worker=broker.worker,
        claims=_claims(request, broker.host),
    )
    environment.keep(run.id, draft.env)
    environment.keep_urls(run.id, request.config.notify)
    try:
        return Store(broker.redis).create(run)
    except PlanloopError:
        shutil.rmtree(run_folder(run.id))
        raise


def new_id() -> str:
    return secrets.token_hex(5)


def _claims(request: Request, host: str) -> tuple[str, ...]:
    place = request.place
    claimed = {"plan": request.file.name, "checkout": place.checkout, "branch": place.branch}
    return tuple(
        f"{what}:{digest(host, place.git_dir, name)}" for what, name in claimed.items() if name
    )


def _refuse_other_branch(records: Records, draft: Draft, host: str) -> None:
    """Its finished tasks are there, and would be paid for again here."""
    request, git = draft.request, draft.here.git
    runs = (view["run"] for view in records.views(records.ids_in(request.repository)))
    same = (run for run in runs if (run["plan"], run["host"]) == (request.file.name, host))
    last = next((run for run in same if run["prepared"]), None)
    if not (request.file.name and last and last["state"] == "stopped"):
        return
    branch, place = last["branch"], request.place
    was_merged = last["pr"] and place.branch.startswith(f"{branch}-")
    tip = None if branch == place.branch or was_merged else git.commit_of(f"refs/heads/{branch}")
    if tip and not any(git.is_ancestor(tip, ref) for ref in ("HEAD", place.base_ref)):
        raise PlanloopError(
            f"This plan has an unfinished run on {branch}. Go on with `planloop continue -s "
            f"{last['id']}`, or delete that branch to start afresh."
        )
