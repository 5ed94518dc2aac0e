"""`planloop worker`."""

import os

import click

from ...flows.errors import PlanloopError
from ...workers import locks
from ...workers.broker import Broker
from ...workers.service import Service, log_to_stderr


@click.command()
def worker() -> None:
    """Serve this host's runs in the foreground, in place of the background worker."""
    broker = Broker()
    broker.reach()
    broker.vet()
    broker.come_up()
    while (lock := locks.try_take(broker.worker_lock)) is None:
        if broker.worker_is_foreground():
            raise PlanloopError(
                "A worker already serves this PLANLOOP_HOME. Give each worker its own."
            )
        broker.stop_worker()
    log_to_stderr("INFO")
    Service(broker, lock, foreground=True).serve()
    os._exit(0)  # threads that watch sessions are still running, and need no tidying
