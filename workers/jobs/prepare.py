"""Bringing a checkout onto the run's branch, with its plan and any interrupted work."""

from pathlib import Path

from ...flows import schedule
from ...flows.errors import PlanloopError, Unavailable
from ...flows.jobs import Prepare, Setup
from ...flows.ledger import Ledger
from ...flows.outcomes import Done, Edition, Prepared
from ...flows.plans.plan import Mark
from ...flows.plans.read import mark
from ...flows.subjects import housekeeping, subject
from ...flows.text import some
from .. import branches, carrying, commits, ledgers, main_checkout, progress, worktrees
from ..checkout import Tree, look
from ..context import Context
from ..home import digest
from ..ownership import Ownership
from ..planfile import PlanOnDisk, own_names
from ..tools.git import Git
from ..tools.github import GitHub
from ..tools.process import end_all
from .commit import TRAILER


def handle(context: Context, job: Prepare) -> Prepared:
    request = context.run.request
    place, path = request.place, context.lane(0)
    _hide_own_files(context)
    ledger = context.run.ledger if context.run.epoch else ledgers.load(request)
    with context.changing(path) as git:
        _end_lost_run(context, git)
        if not request.owns_checkout:
            _unclaimed(context, git, Ownership.of(path), look(git))  # before anything moves
        try:
            start = branches.enter(context, git)
        except Unavailable as error:
            if request.source or request.options.after_run:
                raise  # nobody is there to try again
            raise PlanloopError(
                f"The fetch from {error.message} failed. Start again when it can."
            ) from None
        if start.is_new and not context.run.epoch:
            ledger = Ledger()
        ledger = _keep_interrupted_work(context, git, ledger)
        edition, ledger = (
            _settle_plan(context, git, ledger)
            if request.file.name
            else (context.run.edition, ledger)
        )
        _take_over(context, git)
        head = git("rev-parse", "HEAD")
        if (
            ledger.delivered and ledger.delivered != head and request.file.name
        ):  # nothing red on the branch is a run's own
            ledger = ledger.but(delivered="", start=head, judged={}, inherited={}, owed={})
        elif not request.options.repair_pr and not git.is_ancestor(ledger.start or "-", head):
            ledger = ledger.but(
                start=_start_of_plan(context, git, start.base, head), judged={}, inherited={}
            )
        has_worktrees = request.owns_checkout or request.config.loop.parallel > 1
        if has_worktrees and (command := worktrees.setup_command(context, path)):
            context.notices.append(f"Each new worktree is set up with `{command}`.")
        number = request.options.repair_pr
        return Prepared(
            head=head,
            edition=edition,
            ledger=ledger,
            ahead=not git.is_ancestor(head, start.base),
            pushed=head if head == start.pushed else "",
            pr=GitHub(place.github, context.env).get(number).but(body="")
            if number and place.github
            else None,
        )


def set_up(context: Context, job: Setup) -> Done:
    worktrees.set_up(context, context.lane(0))
    return Done()


def _hide_own_files(context: Context) -> None:
    request = context.run.request
    repository = Path(request.place.repository)
    own = [".planloop/worktrees", ".planloop/hop.json", progress.FOLDER]
    own = [repository / name for name in own]
    own += [p for p in (context.lane(1).parent, context.lane(0)) if not p.is_relative_to(own[0])]
    if (
        request.file.name
        and not request.file.tracked
        and (plan := PlanOnDisk.of(request)).has_tracker
    ):
        own.append(plan.tracker)
    with context.changing_repository():
        worktrees.hide(Path(request.place.git_dir), repository, *own)


def _end_lost_run(context: Context, git: Git) -> None:
    """A run that never closed was lost with its Redis, and its session may still be at work."""
    ownership = Ownership.of(git.path)
    if ownership.run not in ("", context.run.id) and (git.path / ".git").exists():
        end_all({"PLANLOOP_RUN": ownership.run})
        ownership.keep_leftovers(look(git))
        ownership.save()


def _unclaimed(context: Context, git: Git, ownership: Ownership, tree: Tree) -> list[str]:
    """The tracked files that the user changed. They refuse the start, unless they may be kept."""
    request = context.run.request
    known = {*ownership.intact_leftovers(tree), *own_names(request)}
    theirs = [
        name for name in tree.modified if name not in known and not name.startswith(".planloop/")
    ]
    if theirs and not request.options.keep_changes:
        raise PlanloopError(
            f"{git.path} has uncommitted changes to {some(theirs)}. Commit or stash them, or pass "
            f"{'--keep-changes' if request.owns_checkout else '--as-worktree or --keep-changes'}."
        )
    return theirs


def _keep_interrupted_work(context: Context, git: Git, ledger: Ledger) -> Ledger:
    request = context.run.request
    ownership, tree = Ownership.of(git.path), look(git)
    theirs = _unclaimed(context, git, ownership, tree)
    plan = own_names(request)
    left = [name for name in tree.changed if name in ownership.leftovers and name not in plan]
    if request.options.keep_changes and ownership.theirs is not None:
        ownership.opening = {}
        theirs += [
            name for name in ownership.ours(tree) if name in tree.untracked and name not in plan
        ]
    if ledger.uncommitted and left and not theirs and not request.options.done:
        return ledger  # the task was finished, and the flow commits it as such
    if left or theirs:
        format, title = request.config.commit.format, ownership.working_on or "the plan"
        message = (
            housekeeping("keep changes made by hand", format)
            if theirs
            else subject(title, format, attempt=True)
        )
        try:
            commits.commit(git, tree, list(dict.fromkeys(left + theirs)), message)
        except commits.Refused as refusal:
            if theirs:
                raise PlanloopError(
                    f"Your changes could not be committed: {refusal.output}"
                ) from None
            context.notices.append(
                "A hook refused the interrupted work, so it joins the next commit."
            )
            return ledger.but(uncommitted=None)
        what = "your changes" if theirs else "the interrupted work"
        context.notices.append(f"Committed {what}: {some(left + theirs)}.")
    ownership.close()
    return ledger.but(uncommitted=None)


def _settle_plan(context: Context, git: Git, ledger: Ledger) -> tuple[Edition, Ledger]:
    run = context.run
    request, on_disk = run.request, PlanOnDisk.of(run.request)
    file, names = request.file, own_names(request)
    read = run.edition
    if file.tracked and (file.read_on != request.place.branch or Path(file.path) != on_disk.path):
        edition, carried = carrying.carried(request, git, read, file.read_at, ledger.carried)
        ledger = ledger.but(carried=carried)
        names += carrying.companions(request, git, file.read_at)
    else:
        edition = on_disk.read(read)
    action = "update the plan" if on_disk.path.exists() else "add the plan"
    if request.options.done and not context.is_repeat:
        for task in schedule.ready(edition.plan, (), (), parallel=False)[:1]:
            edition = edition.but(plan=mark(edition.plan, {task.id: Mark(state="done")}))
            context.notices.append(f'Ticked "{task.title}", which you finished.')
            action, ledger = "tick a task that was finished by hand", ledger.but(description=None)
    on_disk.write(edition)
    tree = look(git)
    if changed := [name for name in names if name in tree.changed]:
        try:
            commits.commit(git, tree, changed, housekeeping(action, request.config.commit.format))
        except commits.Refused:
            context.notices.append(
                "A hook refused the plan by itself, so it joins the next commit."
            )
        else:
            edition = on_disk.read(edition)  # a hook may have tidied it
    if request.options.goal:
        blank = mark(edition.plan, dict.fromkeys((task.id for task in edition.plan.tasks), Mark()))
        if (goal := digest(blank.text)) != ledger.goal:
            ledger = ledger.but(goal=goal, goal_done="", remaining=None)
        if request.options.from_session and ledger.taken_over != request.options.from_session:
            ledger = ledger.but(
                conversation=None, goal_done="", taken_over=request.options.from_session
            )
    return edition, ledger


def _take_over(context: Context, git: Git) -> None:
    ownership, tree = Ownership.of(git.path), look(git, with_ignored=True)
    plan = own_names(context.run.request)
    ownership.run, ownership.opening = context.run.id, {}
    ownership.theirs = [
        name
        for name in tree.untracked + tree.ignored
        if name not in ownership.leftovers and name not in plan
    ]
    ownership.save()
    main_checkout.watch(context)


def _start_of_plan(context: Context, git: Git, base: str, head: str) -> str:
    """With no ledger to say so, the commit before the first that this plan's tasks made."""
    trailer = f"{TRAILER}: {context.run.request.file.stub}/"
    made = git(
        "rev-list", "--first-parent", "--fixed-strings", f"--grep={trailer}", f"{base}..{head}"
    ).split()
    return (git.commit_of(f"{made[-1]}^") or head) if made else head
