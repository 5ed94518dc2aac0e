"""Taking a run from a pool: clone its repository, read its plan, and test this machine for it."""

import os
import socket
import time
from pathlib import PurePosixPath

from ...flows import schedule
from ...flows.errors import PlanloopError
from ...flows.jobs import Claim
from ...flows.outcomes import Claimed, Later
from ...flows.plans.plan import Plan
from .. import environment
from ..checkouts import remote
from ..checkouts.planfile import PlanOnDisk, tracker_name
from ..context import Context
from ..intake import drafting, preflight
from ..intake.drafting import Draft
from ..intake.repository import around
from ..pools import clones, sources
from ..pools.clones import Clone
from ..records import Records
from ..tools.git import Git
from ..tools.github import GitHub

SYMLINK = "120000"


def handle(context: Context, job: Claim) -> Claimed | Later:
    run, terms = context.run, context.broker.terms
    source = run.request.source
    if not (source and terms and sources.is_allowed(source.url, terms.allows)):
        raise PlanloopError("its worker no longer allows this repository. Enqueue it again.")
    # No worker can tell before then whether it will have room.
    if (early := (run.request.options.start_at or 0) - time.time()) > 0:
        return Later(reason="the start time", seconds=early)
    kept = _kept_clone(context)
    clone = kept or Clone.new_for(run)
    clone.give_to(run)
    environment.keep(run.id, {**os.environ, **clone.marker})
    try:
        base = run.request.place.base if kept else clones.make(context, clone, source)
        draft = _draft(context, clone, base)
        config, notices = terms.imposed_on(draft.request.config)
        draft.request = draft.request.but(source=source, config=config)
        finished = None if kept else _finished_plan(context, draft)
        if not finished:
            preflight.require(draft)
    except Exception as error:
        if not kept:
            clone.empty()
        if isinstance(error, remote.Rejected):
            raise PlanloopError(f"{source.url} cannot be cloned: {error.message}") from None
        raise
    environment.keep_urls(run.id, config.notify)
    host, account = context.broker.host, draft.request.account.label
    paid = [] if finished else [f"Runs on {socket.gethostname()} ({host}), paid by {account}."]
    return Claimed(
        host=host,
        worker=context.broker.worker,
        request=draft.request,
        plan=finished or draft.plan,
        finished=finished is not None,
        notices=(*paid, *notices, *draft.notices),
    )


def _kept_clone(context: Context) -> Clone | None:
    """That of the failed run which this one continues, if it was sent here for its sake."""
    run = context.run
    kept = (clone for clone in Clone.all() if str(clone.checkout) == run.request.place.checkout)
    return next(kept, None) if run.worker == context.broker.worker else None


def _draft(context: Context, clone: Clone, base: str) -> Draft:
    request, here = context.run.request, around(clone.checkout, context.env)
    if here is None or here.checkout != clone.checkout:
        raise PlanloopError(f"{clone.checkout} is no longer a clone. Enqueue with another --key.")
    options = request.options.but(
        create_branch=True,
        as_worktree=False,
        start_at=None,
        settings={**request.options.settings, "pr.base": base},
    )
    if options.repair_pr:
        return drafting.of_pull_request(here, options.repair_pr, options)
    name = sources.plan_name(request.file.name)
    _refuse_links(here.git, "HEAD", name)
    if not (here.checkout / name).is_file():
        raise PlanloopError(f"{base} has no file {name}. Push the plan, then enqueue it again.")
    draft = drafting.of_plan(here, here.checkout / name, options)
    if pushed := _pushed(draft):
        _refuse_links(here.git, pushed, name)
    return draft


def _refuse_links(git: Git, commit: str, name: str) -> None:
    """A plan is read and written, and a link could lead out of the clone."""
    way = [name, tracker_name(name), *map(str, PurePosixPath(name).parents[:-1])]
    for entry in git.paths("--literal-pathspecs", "ls-tree", "-z", commit, "--", *way):
        path = entry.partition("\t")[2]
        if entry.startswith(SYMLINK) and path in way:
            raise PlanloopError(f"{path} is a symbolic link. Enqueue the plan by its real path.")


def _pushed(draft: Draft) -> str | None:
    return draft.here.git.commit_of(f"refs/remotes/origin/{draft.request.place.branch}")


def _finished_plan(context: Context, draft: Draft) -> Plan | None:
    """The plan with every task ticked: on the base, or on a branch that was delivered."""
    request, git = draft.request, draft.here.git
    name = request.file.name
    if not name or request.options.goal:
        return None
    left = schedule.left(draft.plan)
    if not left:
        return draft.plan
    pushed = None if context.run.epoch else _pushed(draft)
    if not (pushed and (text := git.file_at(pushed, name))):
        return None
    plan = PlanOnDisk.of(request).parse(text, git.file_at(pushed, tracker_name(name))).plan
    done = {task.id for task in plan.tasks if task.mark.state == "done"}
    is_ticked = not schedule.left(plan) and all(task.id in done for task in left)
    return plan if is_ticked and _was_delivered(context, draft) else None


def _was_delivered(context: Context, draft: Draft) -> bool:
    """Ticks do not tell whether the last checks, the wrap-up and CI went through."""
    records, place = Records(context.store.redis), draft.request.place
    for view in records.views(records.ids_in(draft.request.repository)):
        if view["run"]["branch"] == place.branch and view["run"]["prepared"]:
            return view["run"]["state"] == "done"
    return not place.github or GitHub(place.github, draft.env).find(place.branch) is not None
