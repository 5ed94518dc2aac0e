"""`planloop report`."""

import time
from pathlib import Path
from typing import Any

import click

from ...flows import text
from ...flows.errors import PlanloopError
from ...flows.spending import WAITS, Spending, Sum
from ...flows.view import View
from ...workers.broker import Broker
from ...workers.intake.discovery import slug
from ...workers.intake.repository import locate
from ...workers.records import Records
from .. import options as shared
from ..output import Output
from ..selection import by_id, of_repository

RUNS_AT_ONCE = 100
ROWS_SHOWN = 20
# Each table, and the names of the parts of its keys. The last is what a row is shown as.
TABLES = {
    "plans": ("repository", "plan"),
    "tasks": ("repository", "plan", "id", "title"),
    "kinds": ("kind",),
    "models": ("model",),
}


@click.command()
@shared.which_run
@click.option("--all", "everything", is_flag=True, help="Every repository's runs.")
@shared.with_output
def report(
    output: Output,
    session_id: str | None,
    feature: str | None,
    workspace: Path | None,
    everything: bool,
) -> int:
    """Show the time, tokens and cost of the repository's runs, and what they waited for."""
    if everything and (session_id or workspace):
        raise PlanloopError("--all covers every run, so it takes no -s or -w.")
    here = None if session_id or everything else locate(workspace)
    records = Broker().open()
    if session_id:
        views = [by_id(records, session_id)]
    else:
        views = of_repository(records, here) if here else records.views(records.all_ids())
        views = [view for view in views if not feature or view["run"]["stub"] == slug(feature)]
    spending = _summed(records, views)
    tables = {name: _rows(getattr(spending, name), parts) for name, parts in TABLES.items()}
    total = spending.total
    headline = (
        f"{text.count(spending.runs, 'run')} in {text.duration(spending.seconds)}: "
        f"{text.tokens(total.tokens)}, {text.dollars(total.cost_usd, total.estimated)}"
    )
    output.summary(headline)
    output.say(_text(headline, spending, tables, everything) if views else "There are no runs.")
    return output.result(
        {
            "runs": spending.runs,
            "seconds": round(spending.seconds, 3),
            "check_seconds": round(spending.check_seconds, 3),
            "waiting": {reason: round(seconds, 3) for reason, seconds in spending.waiting.items()},
            "total": _numbers(total),
            **tables,
        }
    )


def _summed(records: Records, views: list[View]) -> Spending:
    spending, now = Spending(), time.time()
    for first in range(0, len(views), RUNS_AT_ONCE):
        some = views[first : first + RUNS_AT_ONCE]
        for view, jobs in zip(some, records.jobs_of(some), strict=True):
            spending.add(view, jobs, now)
    return spending


def _rows(sums: dict[tuple[str, ...], Sum], parts: tuple[str, ...]) -> list[dict[str, Any]]:
    """The dearest first."""
    ranked = sorted(sums.items(), key=lambda item: (-item[1].cost_usd, -item[1].seconds))
    return [dict(zip(parts, key, strict=True)) | _numbers(each) for key, each in ranked]


def _numbers(each: Sum) -> dict[str, Any]:
    return vars(each) | {"seconds": round(each.seconds, 3), "cost_usd": round(each.cost_usd, 8)}


def _text(
    headline: str, spending: Spending, tables: dict[str, list[dict[str, Any]]], everything: bool
) -> str:
    waits = (f"{text.duration(s)} for {WAITS[reason]}" for reason, s in spending.waiting.items())
    lines = [
        headline,
        f"Worked {text.duration(spending.total.seconds)} in sessions, "
        f"{text.duration(spending.check_seconds)} in checks",
        f"Waited {', '.join(waits)}",
    ]
    for name, rows in tables.items():
        if rows:
            lines += ["", f"{name.title():<50}{'sessions':>9}{'time':>8}{'tokens':>13}  cost"]
        for row in rows[:ROWS_SHOWN]:
            label = row[TABLES[name][-1]] or "pull requests"
            if everything and name == "plans":
                label = f"{row['repository'].rpartition('/')[2]}: {label}"
            lines.append(
                f"  {text.one_line(label, 48):<48}{row['sessions']:>9}"
                f"{text.duration(row['seconds']):>8}{row['tokens']:>13,}"
                f"  {text.dollars(row['cost_usd'], row['estimated'])}"
            )
        if len(rows) > ROWS_SHOWN:
            lines.append(f"  … {len(rows) - ROWS_SHOWN} more; --json lists them all")
    return "\n".join(lines)
