"""From drafts to their runs' verdict: what `start`, `continue` and `repair` share."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import click
from redis import ConnectionError

from ..flows import schedule
from ..flows.controls import StopRequest
from ..flows.errors import Exit, PlanloopError
from ..flows.forecast import rounds
from ..workers.broker import Broker
from ..workers.checkouts import commit_hooks
from ..workers.intake import drafting, launching, preflight
from ..workers.intake.drafting import Draft
from ..workers.intake.placing import Ask
from ..workers.records import Records
from ..workers.store import Store
from ..workers.tools import claude
from .commit_format import ask_format, save_format
from .following import batches
from .output import Output
from .render.follow import conclude, show

MOST_LANES_SUGGESTED = 4


@dataclass(frozen=True)
class Manner:
    detached: bool
    verbose: bool
    hint: bool


def start_runs(output: Output, broker: Broker, drafts: list[Draft], manner: Manner) -> int:
    run_ids = _carry_out(output, broker, drafts, manner)
    if output.is_interactive and not manner.detached:
        for place in range(len(run_ids)):
            while draft := _with_new_format(output, broker, run_ids[place]):
                [run_ids[place]] = _carry_out(output, broker, [draft], manner)
    return conclude(output, Records(broker.redis), run_ids, manner.hint)


def _carry_out(output: Output, broker: Broker, drafts: list[Draft], manner: Manner) -> list[str]:
    drafting.refuse_clashes(drafts)
    _require_preflight(output, drafts)
    broker.open(to_work=True)
    run_ids: list[str] = []
    for draft in drafts:
        try:
            run_ids.append(launching.launch(broker, draft).id)
        except PlanloopError as error:
            started = f" Started before that: {', '.join(run_ids)}." if run_ids else ""
            raise PlanloopError(error.message + started, error.code) from None
    request = drafts[0].request
    output.notice(
        f"Sessions are paid by {request.account.label}. {claude.describe(request.config.agent)}"
    )
    for notice in dict.fromkeys(
        text for draft in drafts for text in (*draft.notices, *_advice(draft))
    ):
        output.notice(notice)
    if manner.detached:
        _until_prepared(output, broker, run_ids)
    else:
        _stop_on_interrupt(output, broker, run_ids)
        show(output, broker, run_ids, manner.verbose)
        signal.signal(signal.SIGINT, signal.default_int_handler)
    return run_ids


def asking(output: Output) -> Ask | None:
    return (
        (lambda question: click.confirm(question, default=True)) if output.is_interactive else None
    )


def _require_preflight(output: Output, drafts: list[Draft]) -> None:
    try:
        with ThreadPoolExecutor() as pool:
            list(pool.map(preflight.require, drafts))
    except preflight.FormatRefused as refused:
        here = drafts[0].here
        if not output.is_interactive or not (format := ask_format(output, here.git, refused.said)):
            raise
        save_format(output, here, format)
        for draft in drafts:
            config = draft.request.config
            config = config.but(commit=config.commit.but(format=format))
            draft.request = draft.request.but(config=config)
        _require_preflight(output, drafts)


def _with_new_format(output: Output, broker: Broker, run_id: str) -> Draft | None:
    """A run that the commit-msg hook halted, to be continued with a format that passes."""
    records = Records(broker.redis)
    view = records.view(run_id)
    failure = view["run"]["last_failure"]
    if view["run"]["exit_code"] != Exit.HALTED or not failure or failure["kind"] != "commit":
        return None
    run = Store(broker.redis).load(run_id)
    assert run
    refused = [j for j in records.jobs(view) if (j["kind"], j["state"]) == ("commit", "failed")]
    git, title = drafting.checkout_of(run, broker.host).git, refused[-1]["title"]
    said = commit_hooks.refusal(git, run.request.config.commit.format, title)
    if not said or not (format := ask_format(output, git, said, title)):
        return None
    options = drafting.lasting_options(run)
    save_format(output, drafting.checkout_of(run, broker.host, options.as_worktree), format)
    return drafting.of_run(run, options, broker.host)


def _advice(draft: Draft) -> list[str]:
    """How much `--parallel` would save, if each task takes as long as any other."""
    config, tasks = draft.request.config, len(schedule.left(draft.plan))
    if config.loop.parallel > 1 or draft.request.options.goal or tasks < 2:
        return []
    together = rounds(draft.plan, MOST_LANES_SUGGESTED)
    if len(together) < tasks:
        lanes, saved = max(map(len, together)), 1 - len(together) / tasks
        return [f"--parallel {lanes} would save about {saved:.0%} of the tasks' time."]
    if config.checks.task:
        return [f"--parallel 2 would save the time of {tasks - 1} of the {tasks} task checks."]
    return []


def _until_prepared(output: Output, broker: Broker, run_ids: list[str]) -> None:
    records = Records(broker.redis)
    for batch in batches(broker, run_ids, glance=0.02):
        for _, event in batch:
            output.event(event)
        with suppress(ConnectionError):
            runs = [view["run"] for view in records.views(run_ids)]
            if all(
                run["prepared"] or run["ended_at"] or run["state"] in ("waiting", "paused")
                for run in runs
            ):
                return


def _stop_on_interrupt(output: Output, broker: Broker, run_ids: list[str]) -> None:
    presses = 0

    def react(press: int) -> None:
        if press == 2:
            output.notice("Ctrl+C once more stops the running task now. Its work is kept.")
            return
        output.notice("Stopping once the running task ends." if press == 1 else "Stopping now.")
        store = Store(broker.client(patient=True))
        for run_id in run_ids:
            store.apply(run_id, StopRequest(after_task=press == 1))

    def pressed(*_: object) -> None:
        nonlocal presses
        presses += 1
        if presses > 3:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        # In a thread, since the signal may have come in the middle of a read or a write.
        threading.Thread(target=react, args=[presses], daemon=True).start()

    signal.signal(signal.SIGINT, pressed)
