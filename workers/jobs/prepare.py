"""Bringing a checkout onto the run's branch, with its plan and any interrupted work."""

from pathlib import Path

from ...flows import schedule
from ...flows.errors import PlanloopError, Unavailable
from ...flows.github import PullRequest
from ...flows.jobs import Prepare, Setup
from ...flows.ledger import Ledger
from ...flows.outcomes import Done, Edition, Prepared
from ...flows.plans.plan import Mark
from ...flows.plans.read import mark
from ...flows.subjects import housekeeping
from ..checkouts import (
    branches,
    carrying,
    commits,
    ledgers,
    leftovers,
    main_checkout,
    own_files,
    ticking,
    worktrees,
)
from ..checkouts.ownership import Ownership
from ..checkouts.planfile import PlanOnDisk, goal_digest, own_names
from ..checkouts.tree import look
from ..context import Context
from ..home import write_whole
from ..tools.git import Git
from ..tools.github import GitHub


def handle(context: Context, job: Prepare) -> Prepared:
    run = context.run
    request, edition = run.request, run.edition
    own_files.hide(context)
    with context.changing(context.lane(0)) as git:
        start = _enter_branch(context, git)
        # A run that has changed hosts brings its ledger along.
        ledger = run.ledger if run.epoch else Ledger() if start.is_new else ledgers.load(request)
        finished = ledger.uncommitted is not None and not request.options.done
        if leftovers.commit(context, git, unless_finished=finished):
            ledger = ledger.but(uncommitted=None)
        if request.file.name:
            edition, ledger = _settle_plan(context, git, ledger)
        head = _take_over(context, git)
        own_files.keep_settings(context)
        ledger = _with_start(context, git, ledger, start.base, head)
        if request.options.goal:
            ledger = _with_goal(context, ledger, edition)
        has_worktrees = request.owns_checkout or request.config.loop.parallel > 1
        if has_worktrees and (command := worktrees.setup_command(context, git.path)):
            context.notices.append(f"Each new worktree is set up with `{command}`.")
        return Prepared(
            head=head,
            edition=edition,
            ledger=ledger,
            ahead=not git.is_ancestor(head, start.base),
            pushed=head if head == start.pushed else "",
            pr=_pull_request(context),
        )


def set_up(context: Context, job: Setup) -> Done:
    worktrees.set_up(context, context.lane(0))
    return Done()


def _enter_branch(context: Context, git: Git) -> branches.Start:
    request = context.run.request
    leftovers.end_lost_run(context, git)
    if not request.owns_checkout:
        leftovers.users_changes(context, git, look(git))  # it refuses before anything moves
    try:
        return branches.enter(context, git)
    except Unavailable as error:
        if request.source or request.options.after_run:
            raise  # nobody is there to start it again
        raise PlanloopError(f"The base cannot be fetched from {error.message}.") from None


def _settle_plan(context: Context, git: Git, ledger: Ledger) -> tuple[Edition, Ledger]:
    """Put the plan as it is to run on disk and, if it is tracked, on the branch."""
    request, read = context.run.request, context.run.edition
    file, names, on_disk = request.file, own_names(request), PlanOnDisk.of(request)
    action = "update the plan" if on_disk.path.exists() else "add the plan"
    if file.tracked and (file.read_on != request.place.branch or Path(file.path) != on_disk.path):
        edition, carried = carrying.carried(context, git, read, file.read_at, ledger.carried)
        ledger = ledger.but(carried=carried)
        names += carrying.companions(request, git, file.read_at)
    else:
        edition = on_disk.read(read)
    if request.options.done:
        edition, ledger = _ticked_by_hand(context, edition), ledger.but(description=None)
        action = "tick a task that was finished by hand"
    ticking.write(context, edition, {})
    tree = look(git)
    if changed := [name for name in names if name in tree.changed]:
        try:
            commits.commit(git, tree, changed, housekeeping(action, request.config.commit.format))
        except commits.Refused:
            context.notices.append("A hook refused the plan by itself; it joins the next commit.")
    return on_disk.read(edition), ledger  # a hook may have tidied it


def _ticked_by_hand(context: Context, edition: Edition) -> Edition:
    chosen = context.folder / "ticked"  # or a second delivery would tick a second task
    if not chosen.exists():
        ready = schedule.ready(edition.plan, (), (), parallel=False)
        write_whole(chosen, ready[0].id if ready else "")
    if task := edition.plan.task(chosen.read_text(encoding="utf-8")):
        context.notices.append(f'Ticked "{task.title}", which you finished.')
        return edition.but(plan=mark(edition.plan, {task.id: Mark(state="done")}))
    return edition


def _take_over(context: Context, git: Git) -> str:
    """Note which files are the user's, and return the commit that the run starts on."""
    ownership, tree = Ownership.of(git.path), look(git, with_ignored=True)
    ours = {*ownership.leftovers, *own_names(context.run.request)}
    ownership.run, ownership.opening = context.run.id, {}
    ownership.plan = str(PlanOnDisk.of(context.run.request).path)
    ownership.theirs = [name for name in tree.untracked + tree.ignored if name not in ours]
    ownership.save()
    main_checkout.watch(context)
    return tree.head


def _with_start(context: Context, git: Git, ledger: Ledger, base: str, head: str) -> Ledger:
    """Settle on which commit the baseline is taken: never on one that holds a run's own red."""
    if ledger.delivered not in ("", head):
        return ledger.but(delivered="", start=head, judged={}, inherited={}, owed={})
    if ledger.start and git.is_ancestor(ledger.start, head):
        return ledger
    trailer = f"--grep={commits.TRAILER}: {context.run.request.file.stub}/"
    made = git("rev-list", "--first-parent", "--fixed-strings", trailer, f"{base}..{head}").split()
    start = git.commit_of(f"{made[-1]}^") if made else None
    return ledger.but(start=start or head, judged={}, inherited={})


def _with_goal(context: Context, ledger: Ledger, edition: Edition) -> Ledger:
    """An edited goal, or another session to take over, is not done yet."""
    goal, taken_over = goal_digest(edition.plan), context.run.request.options.from_session
    if goal != ledger.goal:
        ledger = ledger.but(goal=goal, goal_done="", remaining=None)
    if taken_over and taken_over != ledger.taken_over:
        ledger = ledger.but(conversation=None, goal_done="", taken_over=taken_over)
    return ledger


def _pull_request(context: Context) -> PullRequest | None:
    number, github = context.run.request.options.repair_pr, context.run.request.place.github
    return GitHub(github, context.env).get(number).but(body="") if number and github else None
