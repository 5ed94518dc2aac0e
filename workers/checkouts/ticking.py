"""The plan around a commit: what was edited meanwhile, and the new marks."""

from collections.abc import Mapping
from pathlib import Path

from ...flows.outcomes import Edition
from ...flows.plans.plan import Mark
from ...flows.plans.read import mark
from ...flows.text import some
from ..context import Context
from ..home import run_folder, write_whole
from .planfile import PlanOnDisk


def edited(context: Context, marks: Mapping[str, Mark], *lanes: Path) -> Edition:
    """The plan with what was added to it since the run last saw it, here or in these lanes."""
    request, edition = context.run.request, context.run.edition
    for checkout in (None, *lanes) if request.file.name else ():
        on_disk = PlanOnDisk.of(request, checkout)
        edition, restored, text = on_disk.reconciled(edition, marks)
        if restored:
            copy = context.folder / f"edited-{on_disk.path.name}"
            write_whole(copy, text.decode(errors="replace"))
            context.notices.append(
                f"The plan was changed during a session. Restored {some(restored, 3)}; "
                f"the edited copy is {copy}."
            )
    return edition


def write(
    context: Context, edition: Edition, marks: Mapping[str, Mark], checkout: Path | None = None
) -> list[Path]:
    """Write the plan with these marks, and return the files that changed."""
    request = context.run.request
    ticked = edition.but(plan=mark(edition.plan, marks))
    if not request.file.tracked:  # git has no copy of it
        write_whole(run_folder(context.run.id) / "plan", ticked.plan.text)
    return PlanOnDisk.of(request, checkout).write(ticked)
