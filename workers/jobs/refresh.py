"""Reading the plan again after a pause or a start time, when every edit is the user's."""

from pathlib import Path

from ...flows.errors import Exit, PlanloopError
from ...flows.jobs import Refresh
from ...flows.outcomes import Refreshed
from ...flows.text import some
from ..checkouts import carrying
from ..checkouts.leftovers import is_setting
from ..checkouts.ownership import Ownership
from ..checkouts.planfile import PlanOnDisk, own_names
from ..checkouts.tree import guard
from ..context import Context


def handle(context: Context, job: Refresh) -> Refreshed:
    run = context.run
    request, on_disk = run.request, PlanOnDisk.of(run.request)
    with context.changing(context.lane(0)) as git:
        tree = guard(git, request.place.branch, run.head)
        ownership = Ownership.of(git.path)
        known = {*own_names(request), *ownership.opening, *ownership.leftovers}
        if theirs := [n for n in tree.modified if n not in known and not is_setting(n)]:
            message = (
                f"{some(theirs)} changed while the run waited; commit, stash or --keep-changes"
            )
            raise PlanloopError(message, Exit.HALTED)
        original = PlanOnDisk(Path(request.file.path), request.options)
        carried = run.ledger.carried
        if original.path != on_disk.path and original.path.is_file():
            edition, carried = carrying.carried(
                context, git, original.read(), request.file.read_at, carried
            )
        else:
            edition = on_disk.read(run.edition)
        on_disk.write(edition)
    return Refreshed(edition=edition, carried=carried)
