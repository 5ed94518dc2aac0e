"""The last job of a run on a host: keep what is unfinished, and leave nothing else behind."""

from ...flows.jobs import Close
from ...flows.outcomes import Done
from .. import environment
from ..checkouts import lanes, ledgers, leftovers, own_files, ticking
from ..checkouts.ownership import Ownership
from ..checkouts.planfile import own_names
from ..checkouts.tree import look, moved_only_by
from ..context import Context, run_action
from ..tools.git import Git
from ..tools.process import end_all


def handle(context: Context, job: Close) -> Done:
    run = context.run
    if environment.load(run.id) is None:  # an earlier delivery got this far
        return Done()
    try:
        end_all({"PLANLOOP_RUN": run.id})
        if run.head:
            ledgers.save(run)
            if (context.lane(0) / ".git").exists():
                with context.changing(context.lane(0)) as git:
                    _restore_plan(context, git)
                    own_files.restore_settings(context)
                    leftovers.record(git)
            for lane in range(1, run.request.config.loop.parallel + 1):
                lanes.remove(context, lane)
    finally:
        environment.forget(run.id)
    return Done()


def _restore_plan(context: Context, git: Git) -> None:
    """After a session that came to no commit, lest its ticks pass for the user's."""
    run, ownership = context.run, Ownership.of(git.path)
    if not (run.request.file.name and ownership.working_on):
        return
    # A plan that a person has committed meanwhile is theirs.
    if (
        not run.request.file.tracked
        or not set(own_names(run.request)).isdisjoint(look(git).changed)
        or moved_only_by(git, None, ownership.base, run_action(run.id))
    ):
        ticking.write(context, ticking.edited(context, {}), {})
