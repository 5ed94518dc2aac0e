"""Running a project's checks on one commit."""

import json
from pathlib import Path
from string import Template

from ...flows.config import Command
from ...flows.jobs import Check
from ...flows.outcomes import Checked, CheckResult
from ..checkouts import lanes, worktrees
from ..checkouts.tree import guard, stamp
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
    kept = context.folder / f"result-{number}.json"
    if kept.exists():  # a later command may have written over its report
        return CheckResult.model_validate_json(kept.read_bytes())
    variables = {JUNIT_VARIABLE: str(context.folder / f"junit-{number}.xml")}
    report = path / Template(command.junit).safe_substitute(variables) if command.junit else None
    before = _stamps_before(context.folder / f"reports-{number}.json", report)
    env = context.env_in(path, PLANLOOP_KIND="check", **variables)
    if task := context.run.last_task:
        env["PLANLOOP_TASK"] = task
    minutes = context.run.request.config.checks.timeout_minutes
    done = context.execute(f"check-{number}", ["/bin/sh", "-c", command.run], path, env, minutes)
    result = CheckResult(command=command, exit_code=done.code, timed_out=done.timed_out)
    # A killed run's report covers only the tests that it got to.
    if report and not done.timed_out and done.code < 128:
        stale = {file for file, then in before.items() if stamp(file) == then}
        result = result.but(failures=junit.failures(report, stale) or ())
    if result.exit_code or result.failures:
        context.need_space(path)
        result = result.but(output=context.mask(useful_part_of(done.output)))
    write_whole(kept, result.model_dump_json())
    done.output.unlink()
    return result


def _stamps_before(note: Path, report: Path | None) -> dict[Path, str]:
    """Of the files that the report's pattern found before the command first ran."""
    if report is None:
        return {}
    if not note.exists():
        write_whole(note, json.dumps({str(file): stamp(file) for file in junit.reports(report)}))
    return {Path(name): then for name, then in json.loads(note.read_text()).items()}
