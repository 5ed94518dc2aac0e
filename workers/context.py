"""What a handler has to work with."""

import threading
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..flows.errors import Exit, PlanloopError
from ..flows.jobs import Job
from ..flows.run import Run
from ..flows.text import plain
from . import disk, environment, locks
from .broker import Broker
from .checkouts.isolation import isolated
from .home import checkout_folder, folder, job_folder
from .store import Store
from .tools.git import Git
from .tools.process import Detached, end_all, runs_git

TICK_SECONDS = 0.5
MOST_LAUNCHES = 3


class Interrupted(Exception):
    """The run was stopped under the job."""


@dataclass(frozen=True)
class Exited:
    code: int
    timed_out: bool
    output: Path


@dataclass
class Context:
    run: Run
    job: Job
    store: Store
    broker: Broker
    notices: list[str] = field(default_factory=list[str])
    cancelled: bool = False
    hurry: threading.Event = field(default_factory=threading.Event)
    """Set when the run is being stopped, for a job that still goes on."""
    wake: threading.Event = field(default_factory=threading.Event)

    def cancel(self) -> None:
        self.cancelled = True
        self.wake.set()

    @property
    def is_repeat(self) -> bool:
        """An earlier delivery may have done any part of the job."""
        return self.job.deliveries > 1

    @cached_property
    def folder(self) -> Path:
        return job_folder(self.run.id, self.job.id)

    @cached_property
    def _env(self) -> dict[str, str] | None:
        return environment.load(self.run.id)

    @property
    def env(self) -> dict[str, str]:
        if (env := self._env) is None:
            message = "the run's environment is gone from PLANLOOP_HOME, so it cannot go on"
            raise PlanloopError(message, Exit.ERROR)
        return env

    @cached_property
    def mask(self) -> environment.Mask:
        return environment.masking(self._env or {})

    @property
    def marker(self) -> dict[str, str]:
        return {"PLANLOOP_RUN": self.run.id, "PLANLOOP_JOB": str(self.job.id)}

    @property
    def action(self) -> str:
        """What the reflog calls this job's moves of a branch."""
        return f"{run_action(self.run.id)} job {self.job.id}"

    def lane(self, number: int | None) -> Path:
        place = self.run.request.place
        if not number:
            return Path(place.checkout)
        worktrees = Path(place.repository, self.run.request.config.loop.worktree_dir)
        return worktrees.resolve() / ".lanes" / f"{self.run.id}-{number}"

    def env_in(self, path: Path, **more: str) -> dict[str, str]:
        repository = Path(self.run.request.place.repository)
        env = self.env if path == repository else isolated(self.env, repository, path)
        return {**env, **self.marker, "PWD": str(path), "GIT_REFLOG_ACTION": self.action, **more}

    def git(self, path: Path, lock: int | None = None) -> Git:
        # A worktree that lost its `.git` must not be taken for the checkout around it.
        return Git(path, self.env_in(path, GIT_CEILING_DIRECTORIES=str(path.parent)), lock)

    @contextmanager
    def changing(self, path: Path) -> Generator[Git]:
        """Git for a checkout, under its lock. A dead worker's git may still be at work there."""
        file = checkout_folder(path) / "lock"
        while self.is_repeat and locks.is_held(file):
            if self.hurry.wait(0.05):
                end_all(self.marker)
            if not runs_git(self.marker):  # then it is a daemon that a hook left running
                file.unlink()
        with locks.holding(file) as lock:
            yield self.git(path, lock)

    @contextmanager
    def changing_repository(self) -> Generator[Git]:
        """Git for what all worktrees share: fetched refs, the config, the list of worktrees."""
        place = self.run.request.place
        with locks.holding(Path(place.git_dir, "planloop.lock")) as lock:
            yield self.git(Path(place.repository), lock)

    def detached(self, name: str = "") -> Detached:
        path = folder("runs", self.run.id, "jobs", str(self.job.id), name) if name else self.folder
        return Detached(path, self.marker, self.wake)

    def execute(
        self, name: str, argv: Sequence[str], cwd: Path, env: Mapping[str, str], minutes: float
    ) -> Exited:
        """Run a slow command to its end, or pick it up where an earlier delivery left it."""
        for launch in range(MOST_LAUNCHES):
            process = self.detached(f"{name}-{self.job.postponed}-{launch}")
            if process.is_new and not self.cancelled:
                process.launch(argv, cwd, env, merged=True)
            timed_out = False
            while not (self.cancelled or timed_out or process.wait(TICK_SECONDS)):
                timed_out = process.age > minutes * 60
            code = process.end()
            if self.cancelled:
                raise Interrupted
            if code is not None or timed_out:
                return Exited(124 if timed_out or code is None else code, timed_out, process.stdout)
            disk.need_space(cwd)
        raise PlanloopError(f"`{plain(argv[-1])}` was killed {MOST_LAUNCHES} times", Exit.ERROR)

    def need_checkout(self, path: Path) -> None:
        if not (path / ".git").exists():
            raise PlanloopError(f"checkout moved: {path} is no longer a checkout", Exit.HALTED)


def run_action(run_id: str) -> str:
    return f"planloop {run_id}"
