"""The worker process: Huey's consumers, a heartbeat, and the decision to leave."""

import gc
import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from loguru import logger
from redis import RedisError

from ..flows.errors import PlanloopError
from ..flows.jobs import Queue
from . import keys, locks, presence, retention, server
from .awake import Wakefulness
from .broker import Broker
from .daemon import Daemon, Facts, kept_seconds, release, session_slots
from .execution import Executor
from .pools.membership import Membership
from .queue import LEASE_SECONDS
from .records import Records, WorkerRow
from .store import Store

BEAT_SECONDS = 0.5
IDLE_SECONDS = 30
EXPIRY_SECONDS = 60 * 60
LAST_JOBS_SECONDS = 2


class Service:
    def __init__(self, broker: Broker, lock: int, foreground: bool) -> None:
        self.broker, self.lock, self.foreground = broker, lock, foreground
        self.sessions = session_slots()
        self.store = Store(broker.client(patient=True))
        self.executor = Executor(self.store, broker)
        self.leaving = threading.Event()
        self.draining = self.said_so = False
        self.takes_jobs = True
        self.busy_at = self.beat_at = time.monotonic()
        self.is_cut_off = False
        self.kept_seconds = kept_seconds()
        self.tidier = retention.Tidier(self.store, broker.host)
        self.pool = broker.terms and Membership(
            self.store, broker.worker, self.sessions, broker.terms
        )
        self.wakefulness = Wakefulness()
        # Commits and checks never wait behind sessions, and polls wait behind nothing slow.
        self.threads: dict[Queue, int] = {
            "sessions": self.sessions,
            "long": self.sessions + 4,
            "short": 4,
            "notifications": 8,
        }
        self.channels = [self.store.queues.channel(broker.worker, queue) for queue in self.threads]
        self.channels += [self.pool.channel] if self.pool else []

    def serve(self) -> None:
        """Run until told to leave or, in the background, until there is nothing to do."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        self.broker.daemon.note(Facts(os.getpid(), release(), self.sessions, self.foreground))
        self._announce()
        threading.Thread(target=self._work, daemon=True).start()
        # This thread never waits for Redis, since it is the one that brings it back.
        while self.broker.daemon.lock.exists() and not self._leaves_idle():
            self._guarded(self._keep_server)
            self._notice_outage()
            if self.leaving.wait(BEAT_SECONDS / 2):
                self._sign_off()
                return
        if not self.broker.daemon.lock.exists() and self.broker.url is None:
            with suppress(Exception):  # its home was deleted under it
                self.broker.redis.shutdown(nosave=True)

    def _on_signal(self, number: int, _frame: object) -> None:
        if number == signal.SIGTERM and self.foreground and not self.draining:
            self.draining = True
        else:
            self.leaving.set()

    def _announce(self) -> None:
        name, terms = self.broker.worker, self.broker.terms
        logger.info(
            "worker {} serves {} sessions from {}", name, self.sessions, self.broker.address
        )
        if terms and terms.allows:
            logger.info("it takes runs of {} from pool {}", ", ".join(terms.allows), terms.pool)
        elif terms:
            logger.warning("it takes nothing from pool {}: pass --allow-repo", terms.pool)

    def _work(self) -> None:
        self._guarded(self._beat)  # before any claim, so that its silence would be noticed
        self._guarded(self._take_up_running_jobs)
        for queue, threads in self.threads.items():
            channel = self.store.queues.channel(self.broker.worker, queue)
            channel.serve(threads, self.executor.execute, lambda: self.takes_jobs)
        if pool := self.pool:
            # One claim at a time, so that each finds the room as the one before left it.
            pool.channel.serve(
                1,
                self.executor.execute,
                lambda: self.takes_jobs and not self.draining and pool.has_room(),
            )
            self._repeat(pool.take_over, BEAT_SECONDS)
        self._repeat(self._beat, BEAT_SECONDS)
        self._repeat(self._tend, BEAT_SECONDS)
        self._repeat(lambda: retention.expire(self.store, self.kept_seconds), EXPIRY_SECONDS)

    def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        """In a thread of its own, so that no chore holds the heartbeat up."""

        def repeat() -> None:
            while not self.leaving.is_set():
                self._guarded(chore)
                self.leaving.wait(seconds)

        threading.Thread(target=repeat, daemon=True).start()

    def _take_up_running_jobs(self) -> None:
        """One worker serves a host, so what shows as running has lost its worker."""
        for run in self.store.busy(self.broker.worker):
            for job in run.jobs.values():
                if job.started_at is not None:
                    self.store.queues.channel(run.worker, job.queue).send_first(run, job)

    def _beat(self) -> None:
        terms = self.broker.terms
        row = WorkerRow(
            name=self.broker.worker,
            pid=os.getpid(),
            host=self.broker.host,
            hostname=socket.gethostname(),
            release=release(),
            sessions=self.sessions,
            running=self.executor.running_sessions(),
            pool=terms and terms.pool,
            allows=list(terms.allows if terms else ()),
            draining=self.draining,
        )
        presence.beat(self.store.redis, row)
        self.beat_at = time.monotonic()
        for channel in self.channels:
            channel.heartbeat()
        runs = self.store.busy(self.broker.worker)
        self.executor.cancel_unwanted({run.id: run for run in runs})
        self.wakefulness.hold(any(run.request.config.loop.keep_awake for run in runs))
        if runs:
            self.busy_at = time.monotonic()

    def _tend(self) -> None:
        if self.draining and not self.said_so:
            self.said_so = True
            logger.info("draining: running tasks finish first; another signal leaves at once")
        is_drained = self.draining and self._drain()
        try:
            self.tidier.tidy()
        finally:
            if is_drained:
                self.leaving.set()

    def _drain(self) -> bool:
        """True once nothing runs. A cloned run needs further jobs to get back to its pool."""
        was_at_rest = not self.takes_jobs and all(channel.is_idle for channel in self.channels)
        self.takes_jobs = bool(self.pool and not self.pool.give_back())
        return was_at_rest and not self.takes_jobs

    def _notice_outage(self) -> None:
        is_cut_off = time.monotonic() - self.beat_at > LEASE_SECONDS
        if is_cut_off and not self.is_cut_off:
            logger.warning("Redis at {} takes no heartbeat; runs wait for it", self.broker.address)
        elif self.is_cut_off and not is_cut_off:
            logger.info("Redis is back")
        self.is_cut_off = is_cut_off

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
            if not server.answers(redis) or self._is_needed():
                self.busy_at = time.monotonic()
                return False
            self._sign_off()
            if self.broker.url is None and not Records(redis).workers():
                server.stop(redis)
            return True
        finally:
            locks.release(alone)

    def _is_needed(self) -> bool:
        """A `resume` from another machine could not bring it back, so it stays for a paused run."""
        records, name = Records(self.broker.redis), self.broker.worker
        has_run = self.broker.url and records.unfinished_on(name)
        return bool(has_run or records.redis.exists(keys.busy(name)))

    def _sign_off(self) -> None:
        self.takes_jobs = False
        self.leaving.set()
        self.executor.finish_quick_jobs(LAST_JOBS_SECONDS)
        with suppress(RedisError):
            presence.sign_off(self.broker.redis, self.broker.worker)
        self.broker.daemon.note(Facts(sessions=self.sessions))
        logger.info("worker {} left", self.broker.worker)
        locks.release(self.lock)

    def _guarded(self, chore: Callable[[], None]) -> None:
        try:
            chore()
        except (PlanloopError, RedisError) as error:
            logger.error(str(error))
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
    gc.freeze()  # what is imported stays, and need not be searched for garbage again and again
    Daemon().stand_by()
    Service(Broker(), lock=sys.stdin.fileno(), foreground=False).serve()
    os._exit(0)  # threads that watch sessions are still running, and need no tidying
