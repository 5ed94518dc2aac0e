"""Reaching Redis, and keeping this host's server and worker alive while they are needed."""

import atexit
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import quote

from redis import Redis, RedisError

from ..flows.errors import Exit, PlanloopError
from . import connection, keys, locks, server
from .home import digest, folder, home, host_id, private, write_whole
from .records import DAY, Records

if TYPE_CHECKING:
    from .terms import Terms

DEFAULT_SESSIONS = 8
DEFAULT_KEPT_DAYS = 30
FIRST_ANSWER_SECONDS = 1
STOP_SECONDS = 10
# A worker that was killed comes back; one that left, or failed by itself, does not.
KEEPER = 'while "$@"; [ $? -gt 128 ]; do sleep 0.05; done'
SERVICE = f"{__package__}.service"
# A worker serves many runs and lives long, so it is given none of a shell's credentials.
WORKER_VARIABLES = (
    "PATH",
    "HOME",
    "LANG",
    "LC_",
    "TZ",
    "XDG_",
    "DBUS_",
    "SSL_CERT_",
    "PYTHON",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "PLANLOOP_",
)


class Broker:
    def __init__(self, terms: "Terms | None" = None, runtime: str | None = None) -> None:
        self.url = os.environ.get("PLANLOOP_REDIS_URL") or None
        self.terms = terms
        """In a worker that serves a pool."""
        self.runtime = os.environ.get("PLANLOOP_RUNTIME", "") if runtime is None else runtime
        """The program that `--runtime` named. Each has a worker and queues of its own."""
        self.host = host_id()
        self.worker = f"{self.host}-{digest(self.runtime)[:6]}" if self.runtime else self.host
        self.folder = folder("workers", digest(self.url or "", self.runtime))
        self.worker_lock = self.folder / "lock"
        self.users_lock = folder("workers") / f"users-{digest(self.url or '')}"
        self._using = 0
        self._down = self.users_lock.with_suffix(".down")

    @cached_property
    def redis(self) -> Redis:
        return self.client()

    @property
    def is_down(self) -> bool:
        return self._down.exists()

    def client(self, patient: bool = False) -> Redis:
        url = self.url or f"unix://{quote(os.fsencode(server.socket_path()))}"
        return connection.client(url, patient)

    def open(self, to_work: bool = False) -> Records:
        """Bring up what is missing, and keep it from leaving while this process lives."""
        self._using = self._using or locks.take(self.users_lock, shared=True)
        if to_work:
            self.reach()
            self.vet()
            self.come_up()
            if self._worker_is_unfit():
                self.stop_worker()
            self.start_worker()
            self._revive_others()
        elif self.is_down and self.url is None:
            atexit.register(self._leave_down)
            self.reach()
        else:
            if self.url:
                self.reach()
            self.revive()
        return Records(self.redis, self.is_down)

    def come_up(self) -> None:
        self._down.unlink(missing_ok=True)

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
        if not self.is_down:
            if self.url is None or self.redis.exists(keys.busy(self.worker)):
                self.start_worker()
            self._revive_others()

    def vet(self) -> None:
        if self.url:
            connection.vet(self.redis)

    def persistence_fault(self) -> str | None:
        """Why a restart of Redis would lose runs. The embedded server has every write on disk."""
        return connection.persistence_fault(self.redis) if self.url else None

    @property
    def address(self) -> str:
        """Where Redis is, without its password."""
        return connection.address(self.redis) if self.url else "the embedded server"

    def unreachable(self, error: Exception) -> PlanloopError:
        said = re.sub(r"\. (?=\w)", ": ", str(error)).rstrip(".")
        fix = "check PLANLOOP_REDIS_URL" if self.url else "run the command again"
        return PlanloopError(
            f"Cannot reach Redis at {self.address} ({said}); {fix}.", Exit.NO_REDIS
        )

    def start_worker(self, python: str = sys.executable) -> None:
        if (lock := locks.try_take(self.worker_lock)) is None:
            return
        try:
            sessions = session_slots(
                self._worker_facts().get("sessions")
                if self.redis.exists(keys.busy(self.worker))
                else None
            )
            self.redis.delete(keys.worker(self.worker))
            self.note_worker(None, sessions, foreground=False, python=python)
            env = {k: v for k, v in os.environ.items() if k.upper().startswith(WORKER_VARIABLES)}
            env.update(PLANLOOP_HOME=str(home()), PLANLOOP_SESSIONS=str(sessions))
            env.update(PLANLOOP_RUNTIME=self.runtime)
            for marker in ("PLANLOOP_RUN", "PLANLOOP_JOB"):  # or a session's sweep would end it
                env.pop(marker, None)
            with open(self.folder / "log", "ab", opener=private) as log:
                subprocess.Popen(
                    ["/bin/sh", "-c", KEEPER, "keeper", python, "-P", "-m", SERVICE],
                    cwd="/",
                    env=env,
                    stdin=lock,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        finally:
            os.close(lock)

    def note_worker(
        self, pid: int | None, sessions: int, foreground: bool, python: str = sys.executable
    ) -> None:
        facts = {"pid": pid, "release": release(), "sessions": sessions, "foreground": foreground}
        facts |= {"runtime": self.runtime, "python": python}
        write_whole(self.folder / "worker.json", json.dumps(facts))

    def worker_is_starting(self) -> bool:
        """It holds its lock, and Redis does not know it yet, or knows the one before it."""
        return self._worker_is_alive() and not self._worker_is_known()

    def worker_is_beating(self) -> bool:
        return self._worker_is_alive() and self._worker_is_known()

    def worker_is_foreground(self) -> bool:
        return self._worker_is_alive() and bool(self._worker_facts().get("foreground"))

    def stop_worker(self) -> None:
        """Return once it is gone. Its sessions live on, and the next worker adopts them."""
        deadline, signalled = time.monotonic() + STOP_SECONDS, None
        while self._worker_is_alive():
            pid = self._worker_facts().get("pid")
            if pid and pid != signalled:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGINT)
                signalled = pid
            if time.monotonic() > deadline:
                if self._worker_is_unfit() or self.is_down:
                    raise PlanloopError(
                        f"The worker (pid {pid}) does not stop. See {self.folder / 'log'}.",
                        Exit.ERROR,
                    )
                return
            time.sleep(0.01)

    def go_down(self) -> None:
        self._down.touch(0o600)
        for broker in (self, *self._others()):
            broker.stop_worker()
        if self.url is None:
            server.stop(self.redis)

    def _others(self) -> list["Broker"]:
        """For the other installs that have had a worker on this host and this Redis."""
        others = []
        for path in self.folder.parent.glob("*/worker.json"):
            runtime = json.loads(path.read_text()).get("runtime", "")
            if runtime != self.runtime and path.parent.name == digest(self.url or "", runtime):
                others.append(Broker(runtime=runtime))
        return others

    def _revive_others(self) -> None:
        for other in self._others():
            python = other._worker_facts().get("python", "")
            if Path(python).is_file() and self.redis.exists(keys.busy(other.worker)):
                other.start_worker(python)

    def _leave_down(self) -> None:
        """A server that was started only to be read goes with its last reader."""
        locks.release(self._using)
        if (alone := locks.try_take(self.users_lock)) is not None:
            if self.is_down:
                server.stop(self.redis)
            locks.release(alone)

    def _worker_facts(self) -> dict[str, Any]:
        path: Path = self.folder / "worker.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def _worker_is_alive(self) -> bool:
        lock = locks.try_take(self.worker_lock)
        if lock is not None:
            locks.release(lock)
        return lock is None

    def _worker_is_known(self) -> bool:
        row = cast(bytes | None, self.redis.get(keys.worker(self.worker)))
        return bool(row and _exists(json.loads(row)["pid"]))

    def _worker_is_unfit(self) -> bool:
        facts = self._worker_facts()
        if not facts or facts["foreground"]:
            return False
        return facts["release"] != release() or facts["sessions"] != session_slots(
            facts["sessions"]
        )


def _exists(pid: int) -> bool:
    with suppress(ProcessLookupError):
        os.kill(pid, 0)
        return True
    return False


@cache
def release() -> str:
    return version("planloop")


def session_slots(default: int | None = None) -> int:
    return _number("PLANLOOP_SESSIONS", default or DEFAULT_SESSIONS, most=500)


def kept_seconds() -> int:
    """For how long an ended run is kept."""
    return _number("PLANLOOP_KEEP_DAYS", DEFAULT_KEPT_DAYS, most=36500) * DAY


def _number(variable: str, default: int, most: int) -> int:
    chosen = os.environ.get(variable, "").strip() or str(default)
    if not chosen.isdecimal() or not 1 <= int(chosen) <= most:
        raise PlanloopError(f"{variable} is {chosen!r}. Set it to a number from 1 to {most}.")
    return int(chosen)
