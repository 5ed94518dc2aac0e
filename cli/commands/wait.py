"""`planloop wait`."""

import math
import re
import time
from dataclasses import dataclass
from pathlib import Path

import click

from ...flows.errors import Exit, PlanloopError
from ...workers.broker import Broker
from ...workers.records import Record
from .. import options as shared
from ..following import batches
from ..output import Output
from ..selection import choose, unfinished_in

# Each reason's event and exit code.
REASONS = {
    "pr": ("pr", Exit.OK),
    "no-pr": ("no-pr", Exit.NO_PR),
    "halt": ("halt", Exit.HALTED),
    "error": ("error", Exit.ERROR),
    "blocked": ("task-blocked", Exit.BLOCKED),
    "ci": ("ci", Exit.CI_RED),
    "exit": ("exit", Exit.STOPPED),
}


@dataclass(frozen=True)
class Answer:
    reason: str
    code: Exit
    event: Record | None = None


@click.command()
@shared.which_run
@click.option("--all", "every", is_flag=True, help="Every unfinished run of the repository.")
@click.option(
    "--until",
    default="pr,no-pr,halt,error,exit",
    show_default=True,
    metavar="REASONS",
    help="Any of pr, no-pr, halt, error, blocked, ci, exit and quiet:MINUTES.",
)
@click.option(
    "--timeout",
    type=shared.NOT_NEGATIVE,
    metavar="MINUTES",
    help="Give up after these awake minutes.",
)
@shared.with_output
def wait(
    output: Output,
    session_id: str | None,
    feature: str | None,
    workspace: Path | None,
    every: bool,
    until: str,
    timeout: float | None,
) -> int:
    """Wait until something happens to a run, and exit with that reason's code."""
    wanted, quiet = _reasons(until)
    began = time.monotonic()
    broker = Broker()
    records = broker.open()
    views = (every and unfinished_in(records, workspace)) or [
        choose(records, session_id, feature, workspace)
    ]
    run_ids = [view["run"]["id"] for view in views]
    heard_at = dict.fromkeys(run_ids, began)
    answers: dict[str, Answer] = {}
    for batch in batches(broker, run_ids):
        now = time.monotonic()
        for run_id, event in batch:
            heard_at[run_id] = now
            if reason := wanted.get(event["name"]):
                green = reason == "ci" and event["data"]["verdict"] in ("green", "merged")
                answers.setdefault(
                    run_id, Answer(reason, Exit.OK if green else REASONS[reason][1], event)
                )
        for run_id in run_ids:
            if now - heard_at[run_id] >= quiet * 60:
                answers.setdefault(run_id, Answer("quiet", Exit.QUIET))
            elif timeout is not None and now - began >= timeout * 60:
                answers.setdefault(run_id, Answer("timeout", Exit.TIMEOUT))
        if len(answers) == len(run_ids):
            break
    minutes = round((time.monotonic() - began) / 60, 3)
    results = []
    for run in (view["run"] for view in records.views(run_ids)):
        answer = answers[run["id"]]
        summary = (
            answer.event["summary"]
            if answer.event
            else f"{answer.reason} after {minutes:g} minutes"
        )
        data = {
            "reason": answer.reason,
            "event": answer.event,
            "state": run["state"],
            "minutes": minutes,
        }
        event = {"name": "wait", "summary": summary, "data": {**data, "run": run["id"]}}
        output.as_events().event(event, f"{run['id']} " if len(run_ids) > 1 else "")
        # A run that did all it could must not hide one that failed.
        harmless = (
            not answer.code
            or answer.code == Exit.NO_PR
            or (answer.reason == "exit" and run["state"] == "done")
        )
        results.append(((harmless, not answer.code), event["data"], answer.code, summary))
    return output.result(*min(results, key=lambda result: result[0])[1:])


def _reasons(until: str) -> tuple[dict[str, str], float]:
    """The reason for each awaited event, and the quiet minutes. Nothing follows a run's exit."""
    wanted, quiet = {"exit": "exit"}, math.inf
    for word in (word.strip() for word in until.split(",")):
        if word in REASONS:
            wanted[REASONS[word][0]] = word
        elif (found := re.fullmatch(r"quiet:(\d*\.?\d+)", word)) and float(found[1]):
            quiet = min(quiet, float(found[1]))
        else:
            raise PlanloopError(
                f"--until takes {', '.join(REASONS)} or quiet:MINUTES, not {word!r}."
            )
    return wanted, quiet
