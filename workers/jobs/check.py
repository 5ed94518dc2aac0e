"""Running a project's checks on one commit."""

from pathlib import Path
from string import Template

from ...flows.config import Command
from ...flows.jobs import Check
from ...flows.outcomes import Checked, CheckResult
from ..checkouts import lanes, worktrees
from ..checkouts.tree import guard
from ..context import Context
from ..home import write_whole
from ..sessions import junit
from ..sessions.output import useful_part_of

JUNIT_VARIABLE = "PLANLOOP_JUNIT"


def handle(context: Context, job: Check) -> Checked:
    path = context.lane(job.lane)
    if not (context.folder / "begun").exists():
        if job.lane:
            lanes.bring_to(context, job.lane, job.commit)
        else:
            context.need_checkout(path)
            guard(context.git(path), context.run.request.place.branch, job.commit)
            if context.run.request.owns_checkout:
                worktrees.set_up(context, path)
        (context.folder / "begun").touch(0o600)
    return Checked(
        results=tuple(_run(context, path, n, command) for n, command in enumerate(job.commands))
    )


def _run(context: Context, path: Path, number: int, command: Command) -> CheckResult:
    own_report = str(context.folder / f"junit-{number}.xml")
    report = command.junit and path / Template(command.junit).safe_substitute(
        {JUNIT_VARIABLE: own_report}
    )
    begun, read = context.folder / f"begun-{number}", context.folder / f"result-{number}.json"
    if read.exists():  # a later command may have written over its report
        return CheckResult.model_validate_json(read.read_bytes())
    if not begun.exists():
        for stale in junit.reports(report) if report else ():
            stale.unlink()
        begun.touch(0o600)
    env = context.env_in(path, PLANLOOP_KIND="check", **{JUNIT_VARIABLE: own_report})
    if task := context.run.last_task:
        env["PLANLOOP_TASK"] = task
    minutes = context.run.request.config.checks.timeout_minutes
    done = context.execute(f"check-{number}", ["/bin/sh", "-c", command.run], path, env, minutes)
    if done.code:
        context.need_space(path)
    # A killed run's report covers only the tests that it got to.
    ran_through = report and not done.timed_out and done.code < 128
    result = CheckResult(
        command=command,
        exit_code=done.code,
        timed_out=done.timed_out,
        failures=(junit.failures(report) or ()) if report and ran_through else (),
    )
    if result.exit_code or result.failures:
        result = result.but(output=context.mask(useful_part_of(done.output)))
    write_whole(read, result.model_dump_json())
    done.output.unlink()
    return result
