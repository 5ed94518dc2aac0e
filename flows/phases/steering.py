"""Pause, resume and stop."""

from ..errors import Exit
from ..jobs import Commit, Job, Session, Sync
from ..run import Ending
from ..step import Step
from . import sessions


def pause(step: Step) -> None:
    """Running work goes on to its commit. What has not begun is taken back."""
    if step.run.paused or step.run.ending:
        return
    step.set(paused=True)
    step.emit("paused", "once the running task ends" if step.run.work else "")
    withdraw(step)


def resume(step: Step) -> None:
    run = step.run
    if not run.paused or run.ending:
        return
    # If it came to rest, the user may have edited the plan, and all such edits count.
    untouched = [work.id for work in run.work.values() if not _has_begun(step, work.id)]
    if run.head and len(untouched) == len(run.work) and not run.open_jobs(Commit):
        step.set(plan_is_stale=not run.request.options.repair_pr)
        for work_id in untouched:
            if run.work[work_id].role == "task":
                step.drop(work_id)
                step.set(iterations=step.run.iterations - 1)
    step.set(paused=False)
    step.emit("resumed", "", reason="user")


def stop(step: Step, after_task: bool) -> None:
    ending = step.run.ending
    if ending and not ending.hands_over and (ending.cancels or after_task):
        return
    step.end(Exit.STOPPED, "stopped by the user", drains=after_task)
    assert step.run.ending
    step.set(ending=step.run.ending.but(cancels=not after_task))


def release(step: Step) -> None:
    if step.run.request.source and step.run.host and not step.run.ending:
        step.set(ending=Ending(code=Exit.OK, reason="its worker is leaving", hands_over=True))


def superseded(step: Step) -> None:
    """Drop what is not pushed, and go on from the branch as origin has it."""
    reason = "its last host pushed after all"
    again = Ending(code=Exit.OK, reason=reason, drains=False, cancels=True, hands_over=True)
    ending = step.run.ending
    step.set(push_refused=True, ending=ending if ending and not ending.hands_over else again)


def withdraw(step: Step) -> None:
    """Take back the jobs that no worker has started. The phases ask for them again."""
    for job in step.run.open_jobs():
        if job.started_at is None and not _goes_on(step, job):
            step.close(job, "cancelled")
            if isinstance(job, Session) and not sessions.is_probe(job):
                sessions.request(step, job)
            elif isinstance(job, Sync):
                step.set(synced=False)


def _goes_on(step: Step, job: Job) -> bool:
    run = step.run
    if run.survives_ending(job):
        return True
    work = run.work.get(job.work) if isinstance(job, Session) else None
    return bool(work and work.sessions and (not run.ending or run.ending.drains))


def _has_begun(step: Step, work_id: str) -> bool:
    running = any(
        isinstance(job, Session) and job.work == work_id for job in step.run.jobs.values()
    )
    return running or step.run.work[work_id].sessions > 0
