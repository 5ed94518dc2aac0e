"""The last job of a run on a host: keep what is unfinished, and leave nothing else behind."""

import shutil

from ...flows.jobs import Close
from ...flows.outcomes import Done
from ...flows.run import lane_ref
from .. import commits, environment, ledgers
from ..checkout import look
from ..context import Context
from ..home import checkout_folder
from ..ownership import Ownership
from ..planfile import PlanOnDisk
from ..tools.process import end_all


def handle(context: Context, job: Close) -> Done:
    run = context.run
    if environment.load(run.id) is None:  # an earlier delivery got this far
        return Done()
    try:
        end_all({"PLANLOOP_RUN": run.id})
        if run.head:
            ledgers.save(run)
            _keep_leftovers(context)
            for lane in range(1, run.request.config.loop.parallel + 1):
                _remove_lane(context, lane)
    finally:
        environment.forget(run.id)
    return Done()


def _keep_leftovers(context: Context) -> None:
    run, path = context.run, context.lane(0)
    on_disk = PlanOnDisk.of(run.request)
    if run.request.file.name and not run.request.file.tracked and not on_disk.path.exists():
        on_disk.write(run.edition)
    if not (path / ".git").exists():
        return
    with context.changing(path) as git:
        ownership = Ownership.of(path)
        if ownership.working_on and git.commit_of("MERGE_HEAD"):
            git.run("merge", "--abort")  # the next run merges afresh
        ownership.keep_leftovers(look(git))
        ownership.save()


def _remove_lane(context: Context, lane: int) -> None:
    path = context.lane(lane)
    if not path.exists():
        return
    ownership = Ownership.of(path)
    if ownership.working_on:
        if not (path / ".git").exists():
            context.notices.append(f'The work on "{ownership.working_on}" is in {path}.')
            return
        with context.changing(path) as git:
            tree, ref = look(git), lane_ref(context.run.id, lane)
            paths = [name for name in ownership.ours(tree) if not name.endswith("/")]
            if paths or not git.is_ancestor(tree.head, context.run.head):
                git("update-ref", ref, commits.snapshot(git, tree, paths, ownership.working_on))
                context.notices.append(f'The work on "{ownership.working_on}" is kept on {ref}.')
    with context.changing_repository() as main:
        main.run("worktree", "remove", "--force", "--force", str(path))
    shutil.rmtree(checkout_folder(path))
