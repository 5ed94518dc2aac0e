"""This host's worker as a process: starting it once, stopping it, and what is known of it.

It loads no Redis client, so that a worker can be started before a command has loaded one.
"""

import atexit
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..flows.errors import Exit, PlanloopError
from . import locks
from .home import digest, folder, home, host_id, private, write_whole

DEFAULT_SESSIONS = 8
DEFAULT_KEPT_DAYS = 30
STOP_SECONDS = 10
# A worker that was killed comes back; one that left, or failed by itself, does not.
KEEPER = 'while "$@"; [ $? -gt 128 ]; do sleep 0.05; done'
SERVICE = f"{__package__}.service"
# A worker serves many runs and lives long, so it is given none of a shell's credentials.
VARIABLES = ("PATH", "HOME", "LANG", "LC_", "TZ", "XDG_", "DBUS_", "PYTHON", "PLANLOOP_")
FOR_NOTIFICATIONS = ("SSL_CERT_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


class Facts(NamedTuple):
    """Of the last worker that was started. It fills in its own `pid` and `release`."""

    pid: int | None = None
    release: str | None = None
    sessions: int = DEFAULT_SESSIONS
    foreground: bool = False
    runtime: str = ""
    python: str = sys.executable


class Daemon:
    """There is one for each Redis, and one more for each install that `--runtime` has named."""

    def __init__(self, runtime: str | None = None) -> None:
        self.url = os.environ.get("PLANLOOP_REDIS_URL") or None
        self.runtime = os.environ.get("PLANLOOP_RUNTIME", "") if runtime is None else runtime
        self.host = host_id()
        self.name = f"{self.host}-{digest(self.runtime)[:6]}" if self.runtime else self.host
        self.folder = folder("workers", digest(self.url or "", self.runtime))
        self.lock = self.folder / "lock"
        """Held by the worker and its keeper for as long as either lives."""
        self._standby = self.folder / "standby"

    @property
    def facts(self) -> Facts:
        return _facts_in(self.folder)

    def note(self, facts: Facts) -> None:
        stored = facts._replace(runtime=self.runtime)._asdict()
        write_whole(self.folder / "worker.json", json.dumps(stored))

    @property
    def is_alive(self) -> bool:
        return locks.is_held(self.lock)

    @property
    def is_unfit(self) -> bool:
        """Whether it is of another release, or has other slots than this command asks for."""
        facts = self.facts
        fits = facts.release in (None, release()) and facts.sessions == session_slots(
            facts.sessions
        )
        return not (fits or facts.foreground)

    def start(self, sessions: int, python: str | None = None) -> bool:
        """False if it was running already."""
        self._standby.unlink(missing_ok=True)
        return self._spawn(sessions, python or sys.executable, on_standby=False) is not None

    def start_ahead(self) -> None:
        """Let a worker load while this command does. Unless one is wanted then, it does nothing."""
        if keeper := self._spawn(session_slots(), sys.executable, on_standby=True):
            atexit.register(self._call_off, keeper)

    def stand_by(self) -> None:
        """In the worker: return once it is wanted, or the command that started it was killed."""
        with suppress(FileNotFoundError):
            while exists(int(self._standby.read_text())):
                time.sleep(0.005)

    def stop(self) -> None:
        """Return once it is gone. Its sessions live on, and the next worker adopts them."""
        deadline, signalled = time.monotonic() + STOP_SECONDS, None
        self._standby.unlink(missing_ok=True)
        while self.is_alive:
            pid = self.facts.pid
            if pid and signalled and pid != signalled:  # another command has started the next
                return
            if pid and not signalled:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGINT)
                signalled = pid
            if time.monotonic() > deadline:
                message = f"The worker (pid {pid}) does not stop. See {self.folder / 'log'}."
                raise PlanloopError(message, Exit.ERROR)
            time.sleep(0.01)

    def others(self) -> Iterator["Daemon"]:
        """For the other installs that have had a worker on this host and this Redis."""
        for path in self.folder.parent.glob("*/worker.json"):
            runtime = _facts_in(path.parent).runtime
            if runtime != self.runtime and path.parent.name == digest(self.url or "", runtime):
                yield Daemon(runtime)

    def _spawn(
        self, sessions: int, python: str, on_standby: bool
    ) -> subprocess.Popen[bytes] | None:
        if (lock := locks.try_take(self.lock)) is None:
            return None
        try:
            self.note(Facts(sessions=sessions, python=python))
            if on_standby:
                write_whole(self._standby, str(os.getpid()))
            with open(self.folder / "log", "ab", opener=private) as log:
                return subprocess.Popen(
                    ["/bin/sh", "-c", KEEPER, "keeper", python, "-P", "-m", SERVICE],
                    cwd="/",
                    env=self._environment(sessions),
                    stdin=lock,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        finally:
            os.close(lock)

    def _environment(self, sessions: int) -> dict[str, str]:
        kept = (*VARIABLES, *FOR_NOTIFICATIONS)
        env = {name: value for name, value in os.environ.items() if name.upper().startswith(kept)}
        for marker in ("PLANLOOP_RUN", "PLANLOOP_JOB"):  # or a session's sweep would end it
            env.pop(marker, None)
        own = {"HOME": str(home()), "SESSIONS": str(sessions), "RUNTIME": self.runtime}
        return env | {f"PLANLOOP_{name}": value for name, value in own.items()}

    def _call_off(self, keeper: subprocess.Popen[bytes]) -> None:
        if self._standby.exists():
            with suppress(OSError):
                os.killpg(keeper.pid, signal.SIGKILL)
            self._standby.unlink(missing_ok=True)


def exists(pid: int) -> bool:
    with suppress(OSError):
        os.kill(pid, 0)
        return True
    return False


@cache
def release() -> str:
    from importlib.metadata import version

    return version("planloop")


def session_slots(default: int = DEFAULT_SESSIONS) -> int:
    return _number("PLANLOOP_SESSIONS", default, most=500)


def kept_seconds() -> int:
    """For how long an ended run is kept."""
    return _number("PLANLOOP_KEEP_DAYS", DEFAULT_KEPT_DAYS, most=36500) * 24 * 60 * 60


def _number(variable: str, default: int, most: int) -> int:
    chosen = os.environ.get(variable, "").strip() or str(default)
    if not chosen.isdecimal() or not 1 <= int(chosen) <= most:
        raise PlanloopError(f"{variable} is {chosen!r}. Set it to a number from 1 to {most}.")
    return int(chosen)


def _facts_in(worker_folder: Path) -> Facts:
    path = worker_folder / "worker.json"
    stored = json.loads(path.read_text()) if path.exists() else {}
    return Facts(**{name: stored[name] for name in Facts._fields if name in stored})
