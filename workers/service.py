"""The worker process: Huey's consumers, a heartbeat, and the decision to leave."""

import json
import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from loguru import logger
from redis import RedisError

from ..flows.errors import PlanloopError
from ..flows.jobs import Queue
from . import keys, locks, server
from .awake import Wakefulness
from .broker import Broker, release, session_slots
from .execution import Executor
from .queue import LEASE_SECONDS
from .records import Records, WorkerRow
from .store import Store

BEAT_SECONDS = 0.5
IDLE_SECONDS = 30
LAST_JOBS_SECONDS = 2


class Service:
    def __init__(self, broker: Broker, lock: int, foreground: bool) -> None:
        self.broker, self.lock, self.foreground = broker, lock, foreground
        self.sessions = session_slots()
        self.store = Store(broker.client(patient=True))
        self.executor = Executor(self.store, broker)
        self.leaving = threading.Event()
        self.busy_at = time.monotonic()
        self.wakefulness = Wakefulness()
        # Commits and checks never wait behind sessions, and polls wait behind neither.
        self.threads: dict[Queue, int] = {
            "sessions": self.sessions,
            "long": self.sessions + 4,
            "short": 4,
        }
        self.channels = [self.store.queues.channel(broker.worker, queue) for queue in self.threads]

    def serve(self) -> None:
        """Run until told to leave or, in the background, until there is nothing to do."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self.leaving.set())
        self.broker.note_worker(os.getpid(), self.sessions, self.foreground)
        logger.info(
            "worker {} serves {} sessions from {}",
            self.broker.worker,
            self.sessions,
            self.broker.address,
        )
        threading.Thread(target=self._work, daemon=True).start()
        # This thread never waits for Redis, since it is the one that brings it back.
        while self.broker.worker_lock.exists() and not self._leaves_idle():
            self._guarded(self._keep_server)
            if self.leaving.wait(BEAT_SECONDS / 2):
                self._sign_off()
                return
        if not self.broker.worker_lock.exists() and self.broker.url is None:
            with suppress(Exception):  # its home was deleted under it
                self.broker.redis.shutdown(nosave=True)

    def _work(self) -> None:
        self._guarded(self._take_up_running_jobs)
        for channel, threads in zip(self.channels, self.threads.values(), strict=True):
            channel.serve(threads, self.executor.execute, lambda: not self.leaving.is_set())
        while not self.leaving.is_set():
            self._guarded(self._beat)
            time.sleep(BEAT_SECONDS)

    def _take_up_running_jobs(self) -> None:
        """One worker serves a host, so what shows as running has lost its worker."""
        for run in filter(None, map(self.store.load, self._busy_runs())):
            for job in run.jobs.values():
                if job.started_at is not None:
                    self.store.queues.channel(run.worker, job.queue).send_first(run, job)

    def _beat(self) -> None:
        row = WorkerRow(
            name=self.broker.worker,
            pid=os.getpid(),
            host=self.broker.host,
            hostname=socket.gethostname(),
            release=release(),
            sessions=self.sessions,
            running=self.executor.running_sessions(),
            pool=None,
            allows=[],
        )
        pipe = self.store.redis.pipeline()
        pipe.set(keys.worker(row["name"]), json.dumps(row), ex=LEASE_SECONDS)
        pipe.sadd(keys.WORKERS, row["name"])
        pipe.execute()
        for channel in self.channels:
            channel.heartbeat()
        runs = [run for run in map(self.store.load, self._busy_runs()) if run]
        self.executor.cancel_unwanted({run.id: run for run in runs})
        self.wakefulness.hold(any(run.request.config.loop.keep_awake for run in runs))
        if runs:
            self.busy_at = time.monotonic()

    def _busy_runs(self) -> list[str]:
        members = cast(set[bytes], self.store.redis.smembers(keys.busy(self.broker.worker)))
        return [run_id.decode() for run_id in members]

    def _keep_server(self) -> None:
        if self.broker.url is None and not self.broker.is_down:
            server.ensure(self.broker.redis)

    def _leaves_idle(self) -> bool:
        """Leave under the lock that every command shares, so that none enqueues meanwhile."""
        if self.foreground or time.monotonic() - self.busy_at < IDLE_SECONDS:
            return False
        if (alone := locks.try_take(self.broker.users_lock)) is None:
            return False
        redis = self.broker.redis
        try:
            if not server.answers(redis) or redis.exists(keys.busy(self.broker.worker)):
                return False
            self._sign_off()
            if self.broker.url is None and not Records(redis).workers():
                server.stop(redis)
            return True
        finally:
            locks.release(alone)

    def _sign_off(self) -> None:
        self.leaving.set()
        self.executor.finish_quick_jobs(LAST_JOBS_SECONDS)
        with suppress(RedisError):
            self.broker.redis.delete(keys.worker(self.broker.worker))
            self.broker.redis.srem(keys.WORKERS, self.broker.worker)
        self.broker.note_worker(None, self.sessions, self.foreground)
        logger.info("worker {} left", self.broker.worker)
        locks.release(self.lock)

    def _guarded(self, chore: Callable[[], None]) -> None:
        try:
            chore()
        except PlanloopError as error:
            logger.error(error.message)
            time.sleep(1)
        except Exception:
            logger.exception("a chore failed")


class ToLoguru(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logger.opt(exception=record.exc_info).log(record.levelname, record.getMessage())


def log_to_stderr(level: str, as_json: bool = False) -> None:
    logger.remove()
    # Loguru's `diagnose` would print variables, a run's environment among them.
    logger.add(sys.stderr, level=level, serialize=as_json, diagnose=False, backtrace=False)
    logging.basicConfig(handlers=[ToLoguru()], level=logging.WARNING)


if __name__ == "__main__":
    log_to_stderr("WARNING")
    Service(Broker(), lock=sys.stdin.fileno(), foreground=False).serve()
    os._exit(0)  # threads that watch sessions are still running, and need no tidying
