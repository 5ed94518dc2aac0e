"""`planloop workers` and `planloop down`."""

import time
from typing import Any

import click

from ...flows.text import count
from ...workers import server
from ...workers.broker import Broker
from ...workers.records import Records
from .. import options as shared
from ..output import Output

START_SECONDS = 10


@click.command()
@shared.with_output
def workers(output: Output) -> int:
    """List the workers, and the Redis that they serve."""
    broker = Broker()
    if broker.is_down and not broker.url:
        output.say("planloop is down. `planloop start`, `continue` or `resume` brings it up.")
        return output.result({"workers": [], "broker": {"pid": None, "address": broker.address}})
    records = broker.open()
    deadline = time.monotonic() + START_SECONDS
    while broker.daemon.is_alive and not broker.knows_worker() and time.monotonic() < deadline:
        time.sleep(0.02)
    rows = records.workers()
    info: Any = {} if broker.url else broker.redis.info("server")
    pid = info.get("process_id")
    output.say(f"Redis: {broker.address}" + (f", pid {pid}" if pid else ""))
    for row in rows:
        allows = ", ".join(row["allows"]) or "no repository"
        pool = f", pool {row['pool']} for {allows}" if row["pool"] else ""
        pool += ", draining" if row["draining"] else ""
        load = f"{row['running']}/{row['sessions']} sessions"
        line = f"{row['name']} on {row['hostname']}: pid {row['pid']}, {load}{pool}"
        output.say(line)
        output.summary(line)
    if not rows:
        output.say("No worker is running.")
    return output.result({"workers": rows, "broker": {"pid": pid, "address": broker.address}})


@click.command()
@shared.with_output
def down(output: Output) -> int:
    """Stop this host's worker and the embedded server. No run is lost."""
    broker = Broker()
    unfinished = []
    if server.answers(broker.redis):
        records = Records(broker.redis)
        unfinished = [
            v["run"]["id"]
            for v in records.views(records.unfinished_ids())
            if v["run"]["host"] == broker.host
        ]
    broker.go_down()
    output.say("planloop is down.")
    if unfinished:
        output.say(
            f"{count(len(unfinished), 'run')} will go on at `planloop resume`. A running session "
            "finishes its turn meanwhile, unless you `planloop stop` its run."
        )
    return output.result({"unfinished": unfinished})
