"""What belongs to a branch and outlives each run on it."""

from typing import Literal

from .jobs import Level
from .model import Model
from .reports import Conversation, Description, Strategy

FINDINGS_LIMIT = 16_000


class Inherited(Model):
    """How a check failed before the plan's first task."""

    exit_code: int
    failures: frozenset[str] = frozenset()


class Repair(Model):
    """Something to put right before any further task."""

    cause: Literal["checks", "review", "ci", "conflict"]
    title: str
    brief: str
    commit: str
    note: str = ""


class PassedOver(Model):
    strategy: Strategy
    reason: str
    after: str | None = None


class Ledger(Model):
    format: int = 1
    start: str = ""
    """The commit before the plan's first. A baseline is taken here or not at all."""
    inherited: dict[str, Inherited] = {}
    """By command."""
    judged: dict[str, str] = {}
    """By command, the last commit on which it had no failure of the run's own."""
    owed: dict[Level, str] = {}
    """Checks that are due, each with the newest commit that called for it."""
    repair: Repair | None = None
    passed_over: dict[str, PassedOver] = {}
    findings: tuple[str, ...] = ()
    description: Description | None = None
    conversation: Conversation | None = None
    """A goal's session."""
    remaining: tuple[str, ...] | None = None
    """What a goal's last turn left to do."""
    goal_done: str = ""
    """The commit at which the goal was reported done."""

    def learning(self, findings: tuple[str, ...]) -> "Ledger":
        """With these findings added, and the oldest dropped to stay within the limit."""
        kept = list(dict.fromkeys((*self.findings, *(text[:1000] for text in findings))))
        size = sum(map(len, kept))
        while size > FINDINGS_LIMIT:
            size -= len(kept.pop(0))
        return self.but(findings=tuple(kept))
