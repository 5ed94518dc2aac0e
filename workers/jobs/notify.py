"""Telling a person, through Apprise. A notification is sent at most once, and never harms a run."""

import json
from collections.abc import Sequence
from pathlib import Path

from ...flows.jobs import Notify
from ...flows.outcomes import Done
from ..context import Context
from ..home import run_folder, write_whole


def handle(context: Context, job: Notify) -> Done:
    if context.is_repeat:  # it may have gone out already
        return Done()
    try:
        sent = _send(json.loads(_file(context.run.id).read_text()), job)
    except Exception:  # its text could hold a URL, and so a token
        sent = False
    return Done() if sent else Done(notices=(f'The notification "{job.title}" could not be sent.',))


def keep(run_id: str, urls: Sequence[str]) -> None:
    """The URLs hold tokens, so they stay on this host, and only as long as the run."""
    if urls:
        write_whole(_file(run_id), json.dumps(urls))


def forget(run_id: str) -> None:
    _file(run_id).unlink(missing_ok=True)


def _send(urls: list[str], job: Notify) -> bool:
    import apprise

    services = apprise.Apprise()
    understood = services.add(list(urls))
    kind = apprise.NotifyType.WARNING if job.needs_person else apprise.NotifyType.SUCCESS
    sent = services.notify(
        job.body, job.title, notify_type=kind, body_format=apprise.NotifyFormat.TEXT
    )
    return understood and bool(sent)


def _file(run_id: str) -> Path:
    return run_folder(run_id) / "notify.json"
