"""Running git in one checkout."""

import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...flows.errors import Exit, PlanloopError

# Background maintenance would outlive the command, and hold the lock that it inherits.
QUIET = ("-c", "maintenance.auto=false", "-c", "gc.auto=0", "-c", "core.logAllRefUpdates=true")


@dataclass(frozen=True)
class Git:
    path: Path
    env: Mapping[str, str]
    lock: int | None = None
    """A held lock that git inherits, so that it stays held if git outlives this process."""

    def run(
        self, *args: str, stdin: str = "", timeout: float | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Run git with no terminal to prompt on, whatever its exit code."""
        done = subprocess.run(
            ["git", *QUIET, *args],
            cwd=self.path,
            env={**self.env, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"},
            input=stdin.encode(errors="surrogateescape"),
            capture_output=True,
            timeout=timeout,
            start_new_session=True,
            pass_fds=() if self.lock is None else (self.lock,),
        )
        return subprocess.CompletedProcess(
            args,
            done.returncode,
            done.stdout.decode(errors="surrogateescape"),
            done.stderr.decode(errors="replace"),
        )

    def __call__(self, *args: str, stdin: str = "") -> str:
        """The output of a command that must succeed, less its last newline."""
        done = self.run(*args, stdin=stdin)
        if done.returncode:
            message = f"git {args[0]} failed in {self.path}: {done.stderr.strip()}"
            raise PlanloopError(message, Exit.ERROR)
        return done.stdout.removesuffix("\n")

    def ask(self, *args: str) -> str | None:
        """The output of a question, or None when git's answer is no."""
        done = self.run(*args)
        return None if done.returncode else done.stdout.removesuffix("\n")

    def commit_of(self, ref: str) -> str | None:
        return self.ask("rev-parse", "--verify", "-q", "--end-of-options", f"{ref}^{{commit}}")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", older, newer) is not None
