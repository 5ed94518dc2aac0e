"""The two records of what a run did: its events, and the history of its jobs."""

from typing import Literal

from pydantic import JsonValue

from .model import Model
from .reports import Usage

EVENTS = {
    "start": "The run was enqueued.",
    "task-start": "A task, repair or goal turn began.",
    "task-done": "It was committed.",
    "task-blocked": "It ended unfinished, and is not retried.",
    "denied": "A session was refused a tool call.",
    "check": "A check ran.",
    "inherited": "A check or test was already red before the first task.",
    "retry": "A retry was spent.",
    "decision": "A `--continue` decision was taken.",
    "decision-needed": "The caller is to decide; the data has the prompt.",
    "passed-over": "Only passed-over tasks are left.",
    "review": "A review ended.",
    "wrap-up": "A step of the wrap-up began.",
    "pr": "The pull request was opened or updated.",
    "no-pr": "The run ends without a pull request.",
    "ci": "CI's final verdict.",
    "waiting": "The run waits, and holds no thread.",
    "paused": "The run was paused.",
    "resumed": "The run goes on after a pause or a wait.",
    "recovered": "A job was taken up again after a crash.",
    "notice": "Something worth knowing that changes nothing.",
    "halt": "The run stops for something that needs a person.",
    "error": "The run stops on an error.",
    "exit": "The run ended.",
}

JobState = Literal["scheduled", "queued", "running", "completed", "failed", "crashed", "cancelled"]


class Event(Model):
    name: str
    summary: str
    data: dict[str, JsonValue]
    ts: float


class JobRecord(Model):
    id: int
    kind: str
    role: str = ""
    title: str = ""
    task: str = ""
    lane: int | None = None
    state: JobState
    attempts: int = 0
    queued_at: float
    due: float
    waiting_for: str = ""
    started_at: float | None = None
    ended_at: float | None = None
    summary: str = ""
    commit: str = ""
    model: str = ""
    usage: Usage | None = None
