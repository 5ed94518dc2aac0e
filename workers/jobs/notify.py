"""Telling a person, through Apprise. A notification is sent at most once, and never harms a run."""

import json
import logging
import re
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from loguru import logger

from ...flows.defuse import GAP
from ...flows.jobs import Notify
from ...flows.outcomes import Done
from ...flows.text import plain
from ..context import Context
from ..home import run_folder, write_whole

SEND_SECONDS = 20
# How chat services spell a mention: `@everyone`, `<@U123>`, `<!channel>`.
PING = re.compile(r"@|<(?=!)")

_senders = ThreadPoolExecutor(32, "notify")
# Polls share this job's few threads, so only one of them ever waits for a service's answer.
_waiting = threading.Lock()
_loading = threading.Lock()


def handle(context: Context, job: Notify) -> Done:
    file = _file(context.run.id)
    if context.is_repeat or not file.exists():  # it may have gone out already
        return Done()
    sending = _senders.submit(_send, json.loads(file.read_text()), job)
    if not _waiting.acquire(blocking=False):
        return Done()
    try:
        return Done(notices=sending.result())
    finally:
        _waiting.release()


def keep(run_id: str, urls: Sequence[str]) -> None:
    """The URLs hold tokens, so they stay on this host, and only as long as the run."""
    if urls:
        write_whole(_file(run_id), json.dumps(urls))


def forget(run_id: str) -> None:
    _file(run_id).unlink(missing_ok=True)


def _send(urls: list[str], job: Notify) -> tuple[str, ...]:
    """The notice for a failure, which never says why: the reason could hold a URL."""
    try:
        if _deliver(urls, job):
            return ()
    except Exception as error:
        logger.warning("Apprise raised {}", type(error).__name__)
    notice = f'The notification "{job.title}" could not be sent.'
    logger.warning("{}", notice)
    return (notice,)


def _deliver(urls: list[str], job: Notify) -> bool:
    with _loading:  # Apprise finds its plugins on first use
        import apprise

        for name in ("apprise", "urllib3"):  # their warnings quote URLs
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        services = apprise.Apprise()
        understood = services.add(urls)
    sent = services.notify(
        _inert(job.body),
        _inert(job.title),
        notify_type=apprise.NotifyType.WARNING if job.needs_person else apprise.NotifyType.SUCCESS,
        body_format=apprise.NotifyFormat.TEXT,
        timeout=SEND_SECONDS,
    )
    return understood and bool(sent)


def _inert(text: str) -> str:
    return PING.sub(lambda found: found[0] + GAP, plain(text))


def _file(run_id: str) -> Path:
    return run_folder(run_id) / "notify.json"
