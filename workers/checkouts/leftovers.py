"""Uncommitted changes between runs: an interrupted task's are kept, and the user's are theirs."""

from ...flows.errors import PlanloopError
from ...flows.subjects import housekeeping, subject
from ...flows.text import some
from ..context import Context
from ..tools.git import Git
from ..tools.process import end_all
from . import commits, ticking
from .ownership import Ownership
from .planfile import own_names
from .tree import Tree, look


def record(git: Git) -> None:
    """Note what the work in progress has changed, as its run lets go of the checkout."""
    ownership = Ownership.of(git.path)
    if ownership.working_on and git.commit_of("MERGE_HEAD"):
        git.run("merge", "--abort")  # the next run merges afresh
    tree = look(git)
    if ownership.working_on and tree.head != ownership.base:
        # Whoever restores a moved checkout gets what was committed meanwhile back as changes.
        since = git.ask("diff", "--name-only", "--no-renames", "-z", ownership.base, "HEAD", "--")
        tree.staged += (since or "").split("\0")[:-1]
    ownership.keep_leftovers(tree)
    ownership.save()


def end_lost_run(context: Context, git: Git) -> None:
    """A run that never closed was lost with its Redis, and its session may still be at work."""
    lost = Ownership.of(git.path)
    if lost.run not in ("", context.run.id) and (git.path / ".git").exists():
        end_all({"PLANLOOP_RUN": lost.run})
        if lost.working_on:
            ticking.undo_ticks_of(lost, git)
        record(git)


def users_changes(context: Context, git: Git, tree: Tree) -> list[str]:
    """What `--keep-changes` commits. Without that flag, a changed tracked file refuses the run."""
    request, ownership = context.run.request, Ownership.of(git.path)
    known = {*ownership.intact_leftovers(tree), *own_names(request)}
    edited = [name for name in tree.modified if not (name in known or is_setting(name))]
    if not request.options.keep_changes:
        if edited:
            way_out = "" if request.owns_checkout else "--as-worktree or "
            raise PlanloopError(
                f"{git.path} has uncommitted changes to {some(edited)}. Commit or stash them, "
                f"or pass {way_out}--keep-changes."
            )
        return []
    # New files can be told from those that were always there only if a run was here before.
    added = ownership.ours(tree) if ownership.theirs is not None else []
    return edited + [name for name in added if name in tree.untracked and name not in known]


def is_setting(name: str) -> bool:
    """An edit to the config or a prompt neither holds a run up nor is committed by it."""
    return name.startswith(".planloop/")


def commit(context: Context, git: Git, unless_finished: bool) -> bool:
    """Commit what is left, as an attempt. False if it is left for a finished task's commit."""
    request, ownership, tree = context.run.request, Ownership.of(git.path), look(git)
    plan, format = own_names(request), request.config.commit.format
    left = [name for name in tree.changed if name in ownership.leftovers and name not in plan]
    theirs = users_changes(context, git, tree)
    for_the_task = bool(unless_finished and left)
    paths = (
        [n for n in theirs if n not in left] if for_the_task else [*dict.fromkeys(left + theirs)]
    )
    if paths:
        message = subject(ownership.working_on or "the plan", format, attempt=True)
        if theirs:
            message = housekeeping("keep changes made by hand", format)
        try:
            commits.commit(git, tree, paths, message)
        except commits.Refused as refusal:
            if theirs:
                raise PlanloopError(f"Your changes cannot be committed: {refusal}") from None
            context.notices.append("A hook refused the interrupted work; it joins the next commit.")
            return True
        what = "your changes" if theirs else "the interrupted work"
        context.notices.append(f"Committed {what}: {some(paths)}.")
    if not for_the_task:
        ownership.close()
    return not for_the_task
