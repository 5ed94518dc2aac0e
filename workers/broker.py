"""Reaching Redis, and keeping this host's server and worker alive while they are needed."""

import atexit
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote, urlsplit

from redis import Redis, RedisError
from redis.backoff import ConstantBackoff, NoBackoff
from redis.retry import Retry

from ..flows.errors import Exit, PlanloopError
from . import keys, locks, server
from .home import digest, folder, home, host_id, private, write_whole
from .records import Records

DEFAULT_SESSIONS = 8
STOP_SECONDS = 10
# A worker that was killed comes back; one that left, or failed by itself, does not.
KEEPER = 'while "$@"; [ $? -gt 128 ]; do sleep 0.05; done'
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
    "PLANLOOP_",
)


class Broker:
    def __init__(self) -> None:
        self.url = os.environ.get("PLANLOOP_REDIS_URL") or None
        runtime = os.environ.get("PLANLOOP_RUNTIME")
        self.host = host_id()
        self.worker = f"{self.host}-{digest(runtime)[:6]}" if runtime else self.host
        self.folder = folder("workers", digest(self.url or "", runtime or ""))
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
        """A patient client waits out any outage, which only a worker should do."""
        settings: dict[str, Any] = {
            "retry": Retry(ConstantBackoff(0.1), -1) if patient else Retry(NoBackoff(), 0),
            "socket_connect_timeout": 5 if patient else 1,
            "socket_timeout": 30 if patient else 5,
            "max_connections": 2000,
            "protocol": 2,
        }
        if self.url is None:
            return Redis.from_url(f"unix://{quote(os.fsencode(server.socket_path()))}", **settings)
        try:
            return Redis.from_url(self.url, **settings)
        except ValueError:
            message = (
                "PLANLOOP_REDIS_URL is no Redis URL. Write it as redis://:PASSWORD@HOST:6379/0."
            )
            raise PlanloopError(message) from None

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
        elif self.is_down and self.url is None:
            atexit.register(self._leave_down)
            self.reach()
        else:
            self.revive()
        return Records(self.redis, self.is_down)

    def come_up(self) -> None:
        self._down.unlink(missing_ok=True)

    def reach(self) -> None:
        if self.url is None:
            server.ensure(self.redis)
            return
        try:
            self.redis.ping()
        except (RedisError, OSError, ValueError, TypeError) as error:
            raise self.unreachable(error) from None

    def revive(self) -> None:
        """A machine that only reads a shared Redis gets no worker."""
        self.reach()
        if not self.is_down and (self.url is None or self.redis.exists(keys.busy(self.worker))):
            self.start_worker()

    def vet(self) -> None:
        """Refuse a Redis that is too old, or that may drop runs to make room."""
        if self.url is None:
            return
        info: Any = self.redis.info()
        if int(str(info["redis_version"]).split(".")[0]) < 7:
            raise PlanloopError(
                f"{self.address} is Redis {info['redis_version']}. Use 7.0 or newer."
            )
        if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
            raise PlanloopError(
                f"{self.address} has maxmemory-policy {policy}, which may drop runs. "
                "Set it to noeviction."
            )

    @property
    def address(self) -> str:
        """Where Redis is, without its password."""
        if self.url is None:
            return "the embedded server"
        return self.url.rpartition("@")[2].partition("?")[0].rpartition("//")[2]

    def unreachable(self, error: Exception) -> PlanloopError:
        said = str(error).rstrip(".")
        if self.url and "@" in self.url and "@" not in urlsplit(self.url).netloc:
            said = "its password has characters that must be percent-encoded"
        fix = "Check PLANLOOP_REDIS_URL." if self.url else "Run the command again."
        return PlanloopError(f"Cannot reach Redis at {self.address}: {said}. {fix}", Exit.NO_REDIS)

    def start_worker(self) -> None:
        if (lock := locks.try_take(self.worker_lock)) is None:
            return
        try:
            sessions = session_slots(
                self._worker_facts().get("sessions")
                if self.redis.exists(keys.busy(self.worker))
                else None
            )
            self.redis.delete(keys.worker(self.worker))
            self.note_worker(None, sessions, foreground=False)
            env = {k: v for k, v in os.environ.items() if k.startswith(WORKER_VARIABLES)}
            env.update(PLANLOOP_HOME=str(home()), PLANLOOP_SESSIONS=str(sessions))
            for marker in ("PLANLOOP_RUN", "PLANLOOP_JOB"):  # or a session's sweep would end it
                env.pop(marker, None)
            with open(self.folder / "log", "ab", opener=private) as log:
                subprocess.Popen(
                    [
                        "/bin/sh",
                        "-c",
                        KEEPER,
                        "keeper",
                        sys.executable,
                        "-P",
                        "-m",
                        f"{__package__}.service",
                    ],
                    cwd="/",
                    env=env,
                    stdin=lock,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        finally:
            os.close(lock)

    def note_worker(self, pid: int | None, sessions: int, foreground: bool) -> None:
        facts = {"pid": pid, "release": release(), "sessions": sessions, "foreground": foreground}
        write_whole(self.folder / "worker.json", json.dumps(facts))

    def worker_is_starting(self) -> bool:
        """It holds its lock, and Redis does not know it yet, or knows the one before it."""
        row = cast(bytes | None, self.redis.get(keys.worker(self.worker)))
        return self._worker_is_alive() and not (row and _exists(json.loads(row)["pid"]))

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
        self.stop_worker()
        if self.url is None:
            server.stop(self.redis)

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
    chosen = os.environ.get("PLANLOOP_SESSIONS", "").strip()
    if not chosen:
        return default or DEFAULT_SESSIONS
    if not chosen.isdecimal() or not 1 <= int(chosen) <= 500:
        raise PlanloopError(f"PLANLOOP_SESSIONS is {chosen!r}. Set it to a number from 1 to 500.")
    return int(chosen)
