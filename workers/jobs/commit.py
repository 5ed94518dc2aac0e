"""Turning a lane's changes into one commit on the run's branch, with the plan's tick."""

import re
from pathlib import Path

from ...flows.errors import Exit, PlanloopError
from ...flows.jobs import Commit
from ...flows.outcomes import CommitRefused, Committed, Conflicted, Edition, SetAside
from ...flows.plans.read import mark
from ...flows.text import some
from .. import commits, junit, main_checkout
from ..checkout import Tree, fold, guard, look, made_by
from ..context import Context, run_action
from ..home import run_folder, write_whole
from ..ownership import Ownership
from ..planfile import PlanOnDisk, own_names
from ..tools.git import Git

TRAILER = "Planloop-Task"
CONFLICT_MARKER = re.compile(rb"^(<{7}|>{7}) ", re.MULTILINE)

Outcome = Committed | CommitRefused | Conflicted | SetAside


def handle(context: Context, job: Commit) -> Outcome:
    run, branch = context.run, context.run.request.place.branch
    for path in {context.lane(0), context.lane(job.lane)}:
        context.need_checkout(path)
    with context.changing(context.lane(0)) as home:
        if context.is_repeat and (head := made_by(home, branch, context.action)):
            return _landed(context, job, head, _edited_plan(context, job, []))
        if not job.lane:
            return _commit_in_checkout(context, job, home)
        edited = set(guard(home, branch, run.head).changed).intersection(own_names(run.request))
        lane = context.git(context.lane(job.lane), home.lock)
        return _land_from_lane(context, job, home, lane, edited)


def _commit_in_checkout(context: Context, job: Commit, git: Git) -> Outcome:
    branch = context.run.request.place.branch
    merging = job.merging and _merge_is_open(git, job)
    tree = fold(git, branch, job.base, run_action(context.run.id))
    if job.merging and (job.abandons or not merging or _has_markers(git, job)):
        return _set_aside(context, job, git, tree)
    if job.merging:
        git.own_path("MERGE_HEAD").write_text(f"{job.merging}\n")  # the agent may have committed
    edition = _edited_plan(context, job, [])
    outcome = _commit(context, job, git, tree, edition, job.base)
    return _landed(context, job, outcome, edition) if isinstance(outcome, str) else outcome


def _land_from_lane(
    context: Context, job: Commit, home: Git, lane: Git, edited: set[str]
) -> Outcome:
    run = context.run
    names = own_names(run.request)
    head = made_by(lane, None, context.action) if context.is_repeat else None
    if head and lane.commit_of(f"{head}^") == run.head:
        edition = _edited_plan(context, job, [lane.path])
    else:
        moved_up = context.is_repeat and lane.commit_of("HEAD") == run.head
        base = run.head if moved_up else job.base
        tree = fold(lane, None, base, run_action(run.id))
        if job.abandons or _has_markers(lane, job):
            return _set_aside(context, job, lane, tree)
        touched = [name for name in names if name in tree.changed]
        edition = _edited_plan(context, job, [lane.path] if touched else [])
        lane.put_back(touched)
        if base != run.head or context.is_repeat:
            if conflicted := _move_up(context, job, lane):
                return conflicted
            tree = look(lane)
        head = _commit(context, job, lane, tree, edition, run.head)
        if not isinstance(head, str):
            return head
    if head != run.head:
        home.put_back(edited)  # the commit holds those edits to the plan
        done = home.run("merge", "-q", "--ff-only", head, timeout=commits.HOOK_SECONDS)
        if done.returncode:
            raise PlanloopError(
                f"the task could not land in {home.path}: {done.stderr}", Exit.HALTED
            )
    if job.kept:
        lane("update-ref", "-d", job.kept)
    return _landed(context, job, head, edition)


def _move_up(context: Context, job: Commit, lane: Git) -> Conflicted | None:
    """Put the lane's changes on top of the branch's newest commit."""
    tip, ref = context.run.head, f"refs/planloop/{context.run.id}/job-{job.id}"
    # These moves must not pass for this job's commit.
    lane = Git(lane.path, {**lane.env, "GIT_REFLOG_ACTION": f"{context.action} moves"}, lane.lock)
    if not (context.is_repeat and lane.commit_of(ref)):
        # Git carries the changes along by itself, as long as the files are different ones.
        if not lane.run("checkout", "-q", "--detach", tip, timeout=commits.HOOK_SECONDS).returncode:
            return None
        tree = look(lane)
        lane(
            "update-ref", ref, commits.snapshot(lane, tree, _ours(context, lane, tree), job.subject)
        )
    lane("reset", "-q", "--hard", tip)
    picked = lane.run("cherry-pick", "--no-commit", ref)
    if paths := look(lane).unmerged:
        return Conflicted(commit=tip, paths=tuple(paths), kept=ref)
    if picked.returncode:
        raise PlanloopError(
            f"the task, kept on {ref}, could not land: {picked.stderr}", Exit.HALTED
        )
    lane("update-ref", "-d", ref)
    return None


def _commit(
    context: Context, job: Commit, git: Git, tree: Tree, edition: Edition | None, base: str
) -> str | CommitRefused:
    request = context.run.request
    known = edition or context.run.edition
    names, paths = own_names(request), _ours(context, git, tree)
    on_disk = PlanOnDisk.of(request, git.path)
    if names:
        written = on_disk.write(known.but(plan=mark(known.plan, job.marks)))
        if not job.marks and written:  # it may only have been restored
            tree = look(git)
        elif written:
            tree.unstaged += [name for name in names if git.path / name in written]
        paths += [name for name in names if name in tree.changed]
    if not (paths or job.trailer or job.merging):
        return base
    trailer = f"{TRAILER}: {request.file.stub}/{job.work}" if job.trailer else ""
    message = "\n\n".join(filter(None, (job.subject, job.body, trailer)))
    try:
        return commits.commit(git, tree, paths, message + "\n")
    except commits.Refused as refusal:
        if names:
            on_disk.write(known)  # no task is done without its commit
            git("--literal-pathspecs", "reset", "-q", "--", *names)
        return CommitRefused(output=refusal.output, base=base, repairable=refusal.by_hook)


def _landed(context: Context, job: Commit, head: str, edition: Edition | None) -> Committed:
    request, known = context.run.request, edition or context.run.edition
    if request.file.name and not request.file.tracked:
        ticked = known.but(plan=mark(known.plan, job.marks))
        PlanOnDisk.of(request).write(ticked)
        write_whole(run_folder(context.run.id) / "plan", ticked.plan.text)
    Ownership.of(context.lane(job.lane)).close()
    main_checkout.watch(context)
    return Committed(head=head, edition=edition)


def _ours(context: Context, git: Git, tree: Tree) -> list[str]:
    """The run's changes, without the plan's files."""
    request = context.run.request
    checks = request.config.checks
    reports = (c.junit for c in (*checks.task, *checks.stage, *checks.loop) if c.junit)
    apart = {git.path / name for name in own_names(request)}
    apart.update(path for pattern in reports for path in junit.reports(git.path / pattern))
    if request.file.name and not request.file.tracked:
        apart.update((Path(request.file.path), PlanOnDisk.of(request).tracker))
    paths = [name for name in Ownership.of(git.path).ours(tree) if git.path / name not in apart]
    if nested := [name for name in paths if name.endswith("/")]:
        context.notices.append(f"Left out {some(nested)}: it is a git repository of its own.")
    return [name for name in paths if not name.endswith("/")]


def _edited_plan(context: Context, job: Commit, lanes: list[Path]) -> Edition | None:
    """The plan with what was added to it meanwhile; None if nobody has edited it."""
    request, known = context.run.request, context.run.edition
    if not request.file.name:
        return None
    edition = known
    for checkout in (None, *lanes):
        on_disk = PlanOnDisk.of(request, checkout)
        edition, restored, edited = on_disk.reconciled(edition, job.marks)
        if restored:
            copy = context.folder / f"edited-{on_disk.path.name}"
            copy.write_bytes(edited)
            context.notices.append(
                f"The plan was changed during a session. Restored {some(restored, 3)}; "
                f"the edited copy is {copy}."
            )
    return None if edition is known else edition


def _merge_is_open(git: Git, job: Commit) -> bool:
    """False if the agent aborted it: committing then would undo the base's changes."""
    return git.commit_of("MERGE_HEAD") == job.merging or git.is_ancestor(job.merging, "HEAD")


def _has_markers(git: Git, job: Commit) -> bool:
    files = (git.path / name for name in job.conflicts)
    return any(file.is_file() and CONFLICT_MARKER.search(file.read_bytes()) for file in files)


def _set_aside(context: Context, job: Commit, git: Git, tree: Tree) -> SetAside:
    ref = job.kept or f"refs/planloop/{context.run.id}/job-{job.id}"
    paths = _ours(context, git, tree) + [
        n for n in own_names(context.run.request) if n in tree.changed
    ]
    kept = commits.snapshot(git, tree, paths, job.subject)
    if git.commit_of(ref) is None:
        git("update-ref", ref, kept)
    # Only what is staged, and so is the run's own, is taken back.
    git("read-tree", "-m", "-u", kept, "HEAD")
    git.run("merge", "--quit")
    Ownership.of(git.path).close()
    return SetAside(ref=ref)
