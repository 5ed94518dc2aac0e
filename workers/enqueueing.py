"""Putting a run on a pool's queue. It takes Redis and nothing else."""

import time
from pathlib import Path
from typing import NamedTuple

from redis import Redis

from ..flows.errors import PlanloopError
from ..flows.request import Options, PlanFile, Request, Source
from ..flows.run import Run, pool_queue
from . import sources
from .discovery import stub_of
from .home import digest
from .launching import new_id
from .records import Records, takers
from .store import Store, Taken


class Enqueued(NamedTuple):
    run_id: str
    remark: str = ""
    """Unless it is simply a new run."""


def request_for(source: Source, plan: str | None, options: Options) -> Request:
    sources.address(source.url)
    name = "" if plan is None else sources.plan_name(plan)
    return Request(
        source=source.but(ref=source.ref and sources.branch(source.ref)),
        options=options,
        file=PlanFile(name=name, stub=name and stub_of(Path(name))),
    )


def enqueue(redis: Redis, request: Request, key: str | None) -> Enqueued:
    assert request.source
    store, records = Store(redis), Records(redis)
    run = Run(
        id=new_id(),
        started_at=time.time(),
        request=request,
        worker=pool_queue(request.source.pool),
        claims=_claims(request),
    )
    failed = None
    if key:
        # The ids follow from the key, so those who race with one key all create the same run.
        run = run.but(id=_id_from(key, run.claims[0], request.source.ref))
        while earlier := store.load(run.id):
            if not (earlier.ended_at and earlier.ending and earlier.ending.code):
                return Enqueued(earlier.id, "This key has a run already, so nothing is started.")
            failed, run = earlier, run.but(id=_id_from(earlier.id, str(earlier.started_at)))
    if holder := _working_on_pull_request(records, request):
        return Enqueued(holder, "This pull request has a live run, so nothing is started.")
    try:
        store.create(_continuing(records, run, failed) if failed else run)
    except Taken as taken:
        if taken.what == "branch":
            raise PlanloopError(
                f"Run {taken.holder} has another plan called {request.file.stub}, and they would "
                "share a branch. Rename this one."
            ) from None
        return Enqueued(taken.holder, f"This {taken.what} has a live run, so nothing is started.")
    return Enqueued(run.id, f"This goes on where run {failed.id} stopped." if failed else "")


def _id_from(*parts: str) -> str:
    return digest(*parts)[: len(new_id())]


def _claims(request: Request) -> tuple[str, ...]:
    file, repository = request.file, str(sources.address(request.repository))
    claimed = (
        {"plan": file.name, "branch": file.stub}
        if file.name
        else {"pull request": str(request.options.repair_pr)}
    )
    return tuple(f"{what}:{digest(repository, name)}" for what, name in claimed.items())


def _working_on_pull_request(records: Records, request: Request) -> str | None:
    """The run that opened a pull request repairs it by itself."""
    number = request.options.repair_pr
    runs = (view["run"] for view in records.views(records.unfinished_ids() if number else ()))
    same = (run for run in runs if run["pr"] == number)
    here = [request.repository]
    return next((run["id"] for run in same if sources.is_allowed(run["repository"], here)), None)


def _continuing(records: Records, run: Run, failed: Run) -> Run:
    """With the failed run's ledger and, if its clone has work that origin lacks, its worker."""
    source, ledger = run.request.source, failed.ledger
    assert source
    run = run.but(epoch=failed.epoch + 1, ledger=ledger)
    has_more = (failed.ahead and failed.head != failed.pushed) or ledger.uncommitted or ledger.kept
    willing = takers(records.workers(), source.pool, source.url)
    if has_more and failed.worker in willing:
        return run.but(worker=failed.worker, request=run.request.but(place=failed.request.place))
    return run.but(ledger=ledger.but(conversation=None, uncommitted=None, kept={}))
