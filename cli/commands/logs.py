"""`planloop logs`."""

import sys
from pathlib import Path

import click

from ...workers import audit
from ...workers.broker import Broker
from ...workers.records import Feed
from .. import options as shared
from ..following import batches
from ..output import Output, as_json
from ..render.follow import conclude, show
from ..render.runs import data_of
from ..selection import choose


@click.command()
@shared.which_run
@click.option("-f", "--follow", is_flag=True, help="Go on until the run ends.")
@click.option("-v", "--verbose", is_flag=True, help="Show what the agent did, too.")
@click.option("--events", is_flag=True, help="The run's events, as JSON lines.")
@click.option(
    "--audit", "audited", is_flag=True, help="Every raw event of every session, as JSON lines."
)
@shared.with_output
def logs(
    output: Output,
    session_id: str | None,
    feature: str | None,
    workspace: Path | None,
    follow: bool,
    verbose: bool,
    events: bool,
    audited: bool,
) -> int:
    """Print a run's log."""
    if audited and (follow or events):
        raise click.UsageError("--audit goes with neither --follow nor --events.")
    broker = Broker()
    records = broker.open()
    view = choose(records, session_id, feature, workspace)
    run_id = view["run"]["id"]
    if audited:
        audit.write(records, view, broker.host, sys.stdout.buffer)
        return 0
    if follow and not events:
        show(output, broker, [run_id], verbose)
        conclude(output, records, [run_id])
        return 0
    for batch in (
        batches(broker, [run_id], verbose)
        if follow
        else [Feed([run_id], verbose).read(records.redis)]
    ):
        for _, event in batch:
            if events:
                click.echo(as_json(event))
            else:
                output.event(event)
    return 0 if events else output.result(data_of(records, view))
