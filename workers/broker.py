"""Reaching Redis, and keeping this host's server and worker alive while they are needed."""

import atexit
import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast
from urllib.parse import quote

from redis import Redis, RedisError

from ..flows.errors import Exit, PlanloopError
from . import connection, keys, locks, server
from .daemon import DEFAULT_SESSIONS, Daemon, exists, session_slots
from .home import digest, folder
from .records import Records

if TYPE_CHECKING:
    from .pools.terms import Terms

FIRST_ANSWER_SECONDS = 1


class Broker:
    def __init__(self, terms: "Terms | None" = None) -> None:
        self.terms = terms
        """In a worker that serves a pool."""
        self.daemon = Daemon()
        self.url, self.host, self.worker = self.daemon.url, self.daemon.host, self.daemon.name
        self.users_lock = folder("workers") / f"users-{digest(self.url or '')}"
        """Shared by every running command. An idle worker leaves only when it can have it alone."""
        self._using = 0
        self._down = self.users_lock.with_suffix(".down")

    @cached_property
    def redis(self) -> Redis:
        return self.client()

    @property
    def is_down(self) -> bool:
        return self._down.exists()

    @property
    def address(self) -> str:
        """Where Redis is, without its password."""
        return connection.address(self.redis) if self.url else "the embedded server"

    def client(self, patient: bool = False) -> Redis:
        url = self.url or f"unix://{quote(os.fsencode(server.socket_path()))}"
        return connection.client(url, patient)

    def open(self, to_work: bool = False) -> Records:
        """Bring up what is missing, and keep it from leaving while this process lives."""
        self._using = self._using or locks.take(self.users_lock, shared=True)
        self.reach()
        if to_work:
            self.vet()
            self.come_up()
            if self.daemon.is_unfit:
                self.daemon.stop()
            self._start(self.daemon)
        elif self.is_down and self.url is None:
            atexit.register(self._leave_down)
        self.revive()
        return Records(self.redis, self.is_down)

    def reach(self) -> None:
        if self.url is None:
            server.ensure(self.redis)
            return
        try:
            with connection.client(self.url, seconds=FIRST_ANSWER_SECONDS) as hasty:
                hasty.ping()
        except (RedisError, OSError, ValueError, TypeError) as error:
            raise self.unreachable(error) from None

    def revive(self) -> None:
        """A machine that only reads a shared Redis gets no worker."""
        if self.url is None:
            server.ensure(self.redis)
        if self.is_down:
            return
        if self.url is None or self._has_work(self.daemon):
            self._start(self.daemon)
        for other in self.daemon.others():
            if Path(other.facts.python).is_file() and self._has_work(other):
                self._start(other)

    def vet(self) -> None:
        if self.url:
            connection.vet(self.redis)

    def persistence_fault(self) -> str | None:
        """Why a restart of Redis would lose runs. The embedded server has every write on disk."""
        return connection.persistence_fault(self.redis) if self.url else None

    def unreachable(self, error: Exception) -> PlanloopError:
        said = re.sub(r"\. (?=\w)", ": ", str(error)).rstrip(".")
        fix = "check PLANLOOP_REDIS_URL" if self.url else "run the command again"
        message = f"Cannot reach Redis at {self.address} ({said}); {fix}."
        return PlanloopError(message, Exit.NO_REDIS)

    def knows_worker(self) -> bool:
        """Whether Redis has this host's live worker, and not only the one before it."""
        row = cast(bytes | None, self.redis.get(keys.worker(self.worker)))
        return bool(row and exists(json.loads(row)["pid"]))

    def come_up(self) -> None:
        self._down.unlink(missing_ok=True)

    def go_down(self) -> None:
        self._down.touch(0o600)
        for daemon in (self.daemon, *self.daemon.others()):
            while daemon.is_alive:
                daemon.stop()
        if self.url is None:
            server.stop(self.redis)

    def _has_work(self, daemon: Daemon) -> bool:
        return bool(self.redis.exists(keys.busy(daemon.name)))

    def _start(self, daemon: Daemon) -> None:
        """A worker that is brought back for its runs gets the slots that it had."""
        before = daemon.facts
        sessions = session_slots(before.sessions if self._has_work(daemon) else DEFAULT_SESSIONS)
        if daemon.start(sessions, None if daemon is self.daemon else before.python):
            self.redis.delete(keys.worker(daemon.name))  # the dead one's row

    def _leave_down(self) -> None:
        """A server that was started only to be read goes with its last reader."""
        locks.release(self._using)
        if (alone := locks.try_take(self.users_lock)) is not None:
            if self.is_down:
                server.stop(self.redis)
            locks.release(alone)
