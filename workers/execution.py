"""Carrying out one delivery: start the job, call its handler, and hand the outcome to the flow."""

import errno
import threading
import time
from collections.abc import Mapping
from typing import Any

from loguru import logger
from redis import RedisError

from ..flows import outcomes as out
from ..flows.config import Command
from ..flows.controls import Finished, Started
from ..flows.errors import Exit, PlanloopError, Unavailable
from ..flows.jobs import Check, Session, Setup
from ..flows.model import Model
from ..flows.plans.plan import Plan
from ..flows.request import Request
from ..flows.run import Run
from ..flows.step import Step
from . import environment
from .broker import Broker
from .checkouts import ledgers, token_shapes
from .context import Context, Interrupted
from .environment import Mask
from .jobs import session
from .jobs.table import HANDLERS
from .queue import Delivery, Redeliver
from .sessions import progress
from .store import Store

MOST_DELIVERIES = 10
# These reattach to their process, so being delivered again says nothing against them.
DETACHED = (Session, Check, Setup)


class Executor:
    def __init__(self, store: Store, broker: Broker) -> None:
        self._store, self._broker = store, broker
        self._active: dict[Delivery, Context | None] = {}
        self._guard = threading.Lock()

    def execute(self, delivery: Delivery) -> None:
        with self._guard:
            if delivery in self._active:  # its lease ran out while Redis was away
                return
            self._active[delivery] = None
        try:
            if context := self._start(delivery):
                self._active[delivery] = context
                outcome = _masked(_handle(context), context.mask)
                _afterwards(context, outcome, self._finish(delivery, outcome))
        except RedisError as error:  # it is up, but full or read-only: the job must not be acked
            logger.error("Redis refused a write for run {}: {}", delivery.run, error)
            time.sleep(1)
            raise Redeliver from None
        finally:
            del self._active[delivery]

    def cancel_unwanted(self, runs: Mapping[str, Run]) -> None:
        for context in self._contexts():
            run = runs.get(context.run.id)
            if run is None or run.version < context.run.version:
                run = self._store.load(context.run.id)
            if run is None or not run.wants(context.job):
                context.cancel()
            if run is None or (run.ending and run.ending.cancels):
                context.hurry.set()

    def running_sessions(self) -> int:
        return sum(isinstance(context.job, Session) for context in self._contexts())

    def finish_quick_jobs(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not all(
            isinstance(context.job, DETACHED) for context in self._contexts()
        ):
            time.sleep(0.01)

    def _contexts(self) -> list[Context]:
        return [context for context in list(self._active.values()) if context]

    def _finish(self, delivery: Delivery, outcome: out.Outcome) -> Step | None:
        try:
            return self._store.apply(delivery.run, Finished(delivery.job, outcome))
        except RedisError:
            raise
        except Exception as error:  # a bug must end the run, and not leave it hanging
            logger.exception("run {} cannot take an outcome", delivery.run)
            failed = out.Failed(message=f"planloop failed: {error!r}; see the worker's log")
            return self._store.apply(delivery.run, Finished(delivery.job, failed))

    def _start(self, delivery: Delivery) -> Context | None:
        run = self._store.load(delivery.run)
        job = run and run.jobs.get(delivery.job)
        if not job or job.postponed != delivery.postponed:
            return None
        step = self._store.apply(delivery.run, Started(delivery.job))
        if step is None or delivery.job not in step.run.jobs:
            return None
        return Context(step.run, step.run.jobs[delivery.job], self._store, self._broker)


def wind_down(broker: Broker, run_ids: list[str]) -> None:
    """Carry stopped runs to their end in this process, for when no worker may be started."""
    store = Store(broker.redis)
    executor = Executor(store, broker)
    logger.disable("planloop")
    for run_id in run_ids:
        while (run := store.load(run_id)) and run.worker == broker.worker and run.jobs:
            job = next(iter(run.jobs.values()))
            executor.execute(Delivery(run_id, job.id, job.postponed))


def _handle(context: Context) -> out.Outcome:
    job = context.job
    log = logger.bind(run=context.run.id, job=job.id, kind=job.kind)
    log.info("run {} job {}: {}", context.run.id, job.id, job.kind)
    if job.deliveries > MOST_DELIVERIES and not isinstance(job, DETACHED):
        message = f"the {job.kind} job was cut short {MOST_DELIVERIES} times"
        return out.Failed(message=message, crashed=True)
    if not context.run.wants(job):
        context.cancel()
    try:
        outcome = HANDLERS[type(job)](context, job)
    except RedisError:
        raise
    except Interrupted:
        outcome = out.Cancelled()
    except Unavailable as error:
        outcome = out.Later(reason=error.message, seconds=error.retry_after)
    except PlanloopError as error:
        outcome = out.Failed(message=error.message, code=error.code)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            outcome = out.Failed(message=f"the disk is full ({error}); free some space")
        else:
            log.exception("the {} job failed", job.kind)
            outcome = out.Failed(message=f"the {job.kind} job failed: {error!r}", code=Exit.ERROR)
    if isinstance(outcome, out.SessionEnded):  # what it says goes into commits and the plan
        said = (outcome.report, outcome.denials, outcome.message)
        report, denials, message = _masked(said, token_shapes.masked)
        outcome = outcome.but(report=report, denials=denials, message=message)
    return outcome.but(notices=tuple(context.notices)) if context.notices else outcome


def _masked(value: Any, mask: Mask) -> Any:
    """With the run's secrets hidden in all its text but the plan's, which is written back."""
    match value:
        case str():
            return mask(value.encode(errors="replace").decode())
        case tuple():
            return tuple(_masked(item, mask) for item in value)
        case Model() if not isinstance(value, out.Edition | Plan | Request | Command):
            return value.but(**{name: _masked(item, mask) for name, item in value})
        case _:
            return value


def _afterwards(context: Context, outcome: out.Outcome, step: Step | None) -> None:
    """Files that follow from a step. Each is written again, or tidied, when the run closes."""
    if step and step.run.head and step.run.ledger != context.run.ledger:
        ledgers.save(step.run)
    if step and isinstance(context.job, Session) and isinstance(outcome, out.SessionEnded):
        progress.add(step.run, context.job, outcome)
        session.drop_raw_output(context.folder)
    if step and step.run.ended_at is not None and not step.run.jobs:
        environment.forget_urls(step.run.id)
