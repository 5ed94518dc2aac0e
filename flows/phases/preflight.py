"""From enqueued to ready for the first task: a host, a branch, a fit checkout, capacity."""

from .. import schedule
from ..jobs import Await, Claim, Job, Prepare, Refresh, Setup
from ..outcomes import Claimed, Edition, Prepared, Refreshed
from ..run import REPAIR, CapacityWait
from ..step import Step
from . import checks, decisions, landing


def begin(step: Step) -> None:
    request = step.run.request
    step.replan(step.run.edition)
    what = request.file.name or f"pull request #{request.options.repair_pr}"
    where = f" on {request.place.branch}" if request.place.branch else ""
    step.emit("start", f"{what}{where}, run {step.run.id}", run=step.run.id, plan=request.file.name)


def proceed(step: Step) -> bool:
    run = step.run
    options, source = run.request.options, run.request.source
    if source and not run.host:
        return _await(step, Claim(title=source.pool))
    if options.after_run and not run.unblocked:
        return _await(step, Await(title=options.after_run))
    if not run.head:
        return _await(step, Prepare(lane=0))
    if run.request.owns_checkout and not run.set_up:
        return _await(step, Setup(lane=0))
    if run.phase == "preflight" and run.capacity:
        return False
    if run.plan_is_stale:
        due = options.start_at or 0
        reason = "the start time" if due > step.now else ""
        if reason and not run.open_jobs(Refresh):
            step.emit("waiting", f"for {reason}", reason=reason, until=due)
        return _await(step, Refresh(lane=0, due=due, waiting_for=reason))
    return True


def claimed(step: Step, outcome: Claimed) -> None:
    step.set(host=outcome.host, worker=outcome.worker, request=outcome.request)
    step.replan(Edition(plan=outcome.plan, source=outcome.request.file.source))


def prepared(step: Step, outcome: Prepared) -> None:
    options = step.run.request.options
    step.replan(outcome.edition)
    still_stuck = {REPAIR, *(task_id for task_id, *_ in step.run.tally.blocked)}
    passed_over = {
        key: entry
        for key, entry in outcome.ledger.passed_over.items()
        if options.decide_stops and key in still_stuck
    }
    has_work = options.goal or outcome.ledger.repair or schedule.left(step.run.plan)
    step.set(
        head=outcome.head,
        ahead=outcome.ahead,
        pushed=outcome.pushed,
        pr=outcome.pr or step.run.pr,
        ledger=outcome.ledger.but(passed_over=passed_over),
        plan_is_stale=(options.start_at or 0) > step.now,
        capacity=CapacityWait() if has_work else None,
    )
    checks.open_on(step)
    decisions.open_on(step)
    landing.open_on(step)


def refreshed(step: Step, outcome: Refreshed) -> None:
    step.replan(outcome.edition)
    step.remember(carried=outcome.carried)
    step.set(plan_is_stale=False)


def _await(step: Step, job: Job) -> bool:
    if not step.run.open_jobs(type(job)):
        step.start(job)
    return False
