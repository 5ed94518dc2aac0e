"""Putting a run's checkout on its branch."""

from pathlib import Path
from typing import NamedTuple

from ..flows.errors import PlanloopError
from ..flows.text import count, one_line
from . import remote, worktrees
from .commits import HOOK_SECONDS
from .context import Context
from .home import run_folder, write_whole
from .planfile import PlanOnDisk, own_names
from .tools.git import Git


class Start(NamedTuple):
    base: str
    """The base's newest commit."""
    pushed: str | None
    is_new: bool


def enter(context: Context, git: Git) -> Start:
    request = context.run.request
    place = request.place
    main = context.git(Path(place.repository))
    tip = main.commit_of(f"refs/heads/{place.branch}")
    on_it = not request.options.as_worktree and git.ask("branch", "--show-current") == place.branch
    if on_it and not request.options.repair_pr:
        base = main.commit_of(place.base_ref) or main.commit_of(f"refs/heads/{place.base}")
        base = base or (remote.fetch(context, place.base) if place.has_remote else None)
        if base is None:
            raise _no_base(place.base)
        return Start(base, None, is_new=False)
    base = _latest_base(context, main)
    # The branch may have been pushed from another machine, and then its work goes on.
    pushed = None
    if place.has_remote and (tip is None or request.options.repair_pr):
        pushed = remote.fetch(context, place.branch)
    start = pushed or base
    if request.options.as_worktree:
        worktrees.ensure(context, git.path, start, place.branch)
    if git.ask("branch", "--show-current") != place.branch:
        _switch(context, git, [place.branch] if tip else ["--no-track", "-c", place.branch, start])
    # A branch that has fallen behind with nothing of its own starts from the newest commit.
    if tip and tip != start and main.is_ancestor(tip, start):
        git.run("merge", "-q", "--ff-only", start, timeout=HOOK_SECONDS)
    elif tip and pushed and not main.is_ancestor(pushed, tip):
        raise PlanloopError(
            f"{place.branch} has diverged from origin's. Merge them, then start again."
        )
    return Start(base, pushed, is_new=tip is None)


def _latest_base(context: Context, main: Git) -> str:
    request = context.run.request
    place = request.place
    local = main.commit_of(f"refs/heads/{place.base}")
    try:
        fetched = remote.fetch(context, place.base) if place.has_remote else None
    except remote.Rejected as error:
        raise PlanloopError(error.message) from None
    if request.options.after_run or not fetched:
        if base := local or fetched:
            return base
        raise _no_base(place.base)
    if local and request.file.read_on == place.base and not main.is_ancestor(local, fetched):
        if not main.is_ancestor(fetched, local) and not request.options.as_worktree:
            raise PlanloopError(
                f"{place.base} has diverged from origin's. Pull first, or pass --as-worktree."
            )
        ahead = count(int(main("rev-list", "--count", f"{fetched}..{local}")), "unpushed commit")
        context.notices.append(
            f"{place.base} has {ahead}. The branch starts from origin's, "
            "and takes along only the plan and config."
        )
    return fetched


def _switch(context: Context, git: Git, target: list[str]) -> None:
    run = context.run
    done = git.run("switch", "-q", *target, timeout=HOOK_SECONDS)
    names = own_names(run.request)
    if done.returncode and any(name in done.stderr for name in names):
        # The plan's edits are in the way. They were read, and are written again on the branch.
        write_whole(run_folder(run.id) / "plan", run.plan.text)
        git.put_back(names)
        done = git.run("switch", "-q", *target, timeout=HOOK_SECONDS)
        if done.returncode:
            PlanOnDisk.of(run.request).write(run.edition)
    if done.returncode:
        branch = run.request.place.branch
        raise PlanloopError(f"Cannot switch to {branch}: {one_line(done.stderr, 600)}")


def _no_base(base: str) -> PlanloopError:
    return PlanloopError(f"There is no base branch {base}. Name one with --base.")
