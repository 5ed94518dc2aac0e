"""Merging the latest base into the branch. A session is spent only on a real conflict."""

from ...flows.errors import Exit, PlanloopError
from ...flows.jobs import Sync
from ...flows.outcomes import Conflicted, Synced
from ...flows.subjects import housekeeping
from ...flows.text import one_line
from ..checkouts import carrying, remote
from ..checkouts.commits import HOOK_SECONDS
from ..checkouts.ownership import Ownership
from ..checkouts.planfile import own_names
from ..checkouts.tree import guard, look, made_by
from ..context import Context


def handle(context: Context, job: Sync) -> Synced | Conflicted:
    run = context.run
    place = run.request.place
    base = remote.fetch(context, place.base)
    with context.changing(context.lane(0)) as git:
        if context.is_repeat:
            if head := made_by(git, place.branch, context.action):
                return Synced(head=head)
            git.run("merge", "--abort")
        tree = guard(git, place.branch, run.head)
        if base is None or git.is_ancestor(base, run.head):
            return Synced(head=run.head)
        ownership = Ownership.of(git.path)
        ownership.open(tree, f"the merge of {place.base}")
        message = housekeeping(f"merge {place.base}", run.request.config.commit.format)
        flags = ("-q", "--no-ff", "--no-edit", "--no-autostash", "--no-log")
        done = git.run("merge", *flags, "-m", message, base, timeout=HOOK_SECONDS)
        tree = look(git)
        if not set(tree.unmerged).isdisjoint(own_names(run.request)):
            carrying.resolve(context, git, base)
            if not look(git).unmerged:
                done = git.run("commit", "-q", "-m", message, timeout=HOOK_SECONDS)
            tree = look(git)
        if tree.unmerged:
            ownership.note_conflicts(tree.unmerged)
            return Conflicted(commit=base, paths=tuple(tree.unmerged))
        ownership.close()
        if done.returncode:
            git.run("merge", "--abort")
            said = one_line(done.stdout + done.stderr, 800)
            raise PlanloopError(f"merging {place.base} was refused: {said}", Exit.HALTED)
        return Synced(head=tree.head)
