"""Waiting for the checks of the pushed commit, and repairing what is red."""

from collections.abc import Sequence

from pydantic import JsonValue

from .. import text
from ..errors import Exit
from ..github import CiCheck
from ..jobs import Poll, Sync
from ..ledger import Repair
from ..outcomes import Polled
from ..run import CiWait
from ..step import Step

BACKOFF, LONGEST_GAP = 1.15, 6  # times the first gap
# With no sign of CI in the repository, only an outside service could still add a check.
BARE_GRACE, BARE_GAP = 15, 3
POLLS_FOR_A_LOG = 3
LATENESS = 30


def proceed(step: Step) -> bool:
    run = step.run
    assert run.pr
    if not run.request.config.ci.wait:
        step.end(Exit.OK, f"pull request #{run.pr.number} is open: {run.pr.url}", _view(step))
    elif not run.open_jobs(Poll):
        wait = run.ci
        if wait is None or wait.commit != run.head:
            wait = CiWait(commit=run.head, polled_at=step.now)
            step.emit("wrap-up", "ci", "wrap-up", phase="ci")
        step.set(phase="ci", ci=wait, repair_granted=True)
        step.start(Poll(due=wait.polled_at + wait.gap, waiting_for="CI"))
    return False


def polled(step: Step, outcome: Polled) -> None:
    run, status = step.run, outcome.status
    assert run.ci and run.pr
    settings = run.request.config.ci
    failed = [check for check in status.checks if check.state == "failed"]
    unfinished = [check for check in status.checks if check.state not in ("failed", "passed")]
    seen = _seen(outcome, run.ci.commit, bool(failed), bool(unfinished))
    wait = _counted(step, run.ci, seen, outcome.expects_ci)
    grace = (
        settings.grace_seconds if outcome.expects_ci else min(settings.grace_seconds, BARE_GRACE)
    )
    may_repair = run.ci_repairs < settings.attempts
    match seen:
        case "merged":
            _verdict(step, "merged", Exit.OK, "was merged")
        case "closed":
            _verdict(step, "closed", Exit.HALTED, "was closed")
        case "red" if not may_repair:
            _verdict(step, "red", Exit.CI_RED, f"is red: {_names(failed)}", failed)
        case "red" if outcome.log or wait.repeats >= POLLS_FOR_A_LOG:
            _repair(step, failed, outcome.log)
        case "conflict" if not may_repair and wait.repeats:
            _verdict(step, "conflict", Exit.CI_RED, f"conflicts with {run.request.place.base}")
        # Checks register one by one, so a single green poll proves nothing.
        case "green" if wait.repeats:
            _verdict(step, "green", Exit.OK, "is green")
        case "none" if wait.waited >= min(grace, settings.timeout_minutes * 60):
            _verdict(step, "none", Exit.OK, f"has no checks after {text.duration(wait.waited)}")
        case _ if wait.waited >= settings.timeout_minutes * 60 and seen != "green":
            waiting = _names(failed + unfinished) or f"GitHub ({seen})"
            minutes = f"{settings.timeout_minutes:g} minutes"
            _verdict(
                step, "timeout", Exit.CI_RED, f"timed out after {minutes} on {waiting}", unfinished
            )
        case "conflict" if may_repair:
            step.start(Sync(lane=0, title=run.request.place.base))  # GitHub's word may be stale
        case "approval" if not wait.repeats:
            reason = f"a person to approve {_names(unfinished)}"
            step.emit("waiting", f"for {reason}", reason=reason, kind="approval", first=True)


def _seen(outcome: Polled, commit: str, failed: bool, unfinished: bool) -> str:
    status = outcome.status
    if status.state != "open":
        return status.state
    if status.head == commit and status.mergeable == "no":
        return "conflict"
    if failed:
        return "red"
    if any(check.state == "needs-approval" for check in status.checks):
        return "approval"
    if unfinished or status.head != commit:
        return "pending"
    if status.mergeable == "unknown":
        return "mergeability unknown"
    return "green" if status.checks else "none"


def _counted(step: Step, wait: CiWait, seen: str, expects_ci: bool) -> CiWait:
    settings = step.run.request.config.ci
    waited = wait.waited + min(step.now - wait.polled_at, wait.gap + LATENESS)
    gap = settings.poll_seconds * min(BACKOFF ** min(wait.polls, 50), LONGEST_GAP)
    if seen in ("green", "red", "conflict"):
        gap = settings.poll_seconds
    elif seen == "none" and not expects_ci:
        gap = min(gap, BARE_GAP)
    wait = wait.but(
        polls=wait.polls + 1,
        waited=waited,
        gap=min(gap, max(settings.timeout_minutes * 60 - waited, 1)),
        polled_at=step.now,
        seen=seen,
        repeats=wait.repeats + 1 if seen == wait.seen else 0,
    )
    step.set(ci=wait)
    return wait


def _repair(step: Step, failed: list[CiCheck], log: str) -> None:
    run = step.run
    assert run.ci
    step.failed("ci", f"red: {_names(failed)}")
    step.set(ci_repairs=run.ci_repairs + 1, ci=run.ci.but(gap=0, waited=0))
    attempt = f"{run.ci_repairs + 1}/{run.request.config.ci.attempts}"
    step.notice(f"CI is red ({_names(failed)}); repair {attempt}.")
    links = "\n".join(f"{check.name}: {check.url}" for check in failed[:20])
    brief = f"{links}\n\n{log or 'No log could be read.'}"
    title = f"Fix the red CI check {_names(failed[:1])}"
    step.remember(repair=Repair(cause="ci", title=title, brief=brief, commit=run.head))


def _verdict(
    step: Step, verdict: str, code: Exit, words: str, checks: Sequence[CiCheck] = ()
) -> None:
    pr = step.run.pr
    assert pr
    reason = f"pull request #{pr.number} {words} ({pr.url})"
    names: list[JsonValue] = [check.name for check in checks]
    step.emit("ci", words, f"ci {verdict}", verdict=verdict, commit=step.run.head, checks=names)
    if code:
        step.failed("ci", words)
    step.end(code, reason, f"planloop repair {pr.number}" if code == Exit.CI_RED else _view(step))


def _names(checks: list[CiCheck]) -> str:
    approval = " (awaiting approval)"
    return text.some(
        [c.name + (approval if c.state == "needs-approval" else "") for c in checks], 10
    )


def _view(step: Step) -> str:
    return f"gh pr view {step.run.pr.number} --web" if step.run.pr else ""
