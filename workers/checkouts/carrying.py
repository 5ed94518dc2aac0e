"""Bringing a tracked plan from where the user read it onto the run's branch."""

from pathlib import Path

from ...flows.errors import PlanloopError
from ...flows.outcomes import Edition
from ...flows.plans.read import mark
from ...flows.request import Request
from ..home import digest
from ..tools.git import Git
from .planfile import PlanOnDisk, tracker_name
from .tree import look


def carried(
    request: Request, git: Git, read: Edition, read_at: str, last: str
) -> tuple[Edition, str]:
    """The plan to run, and the digest to remember. `read` was read on the commit `read_at`.

    What the user changed wins, and the marks that the branch has gained are kept.
    """
    on_disk = PlanOnDisk.of(request)
    now = digest(read.source, read.plan.text)
    if not on_disk.path.is_file():
        return read, now
    theirs = on_disk.read(read)
    if now == last or theirs is read:
        return theirs, now
    shared = _as_committed(request, git, git.ask("merge-base", read_at, "HEAD"))
    if shared and (shared.source, shared.plan.text) == (read.source, read.plan.text):
        return theirs, now
    before = {task.id: task.mark for task in shared.plan.tasks} if shared else {}
    gained = {
        task.id: task.mark
        for task in theirs.plan.tasks
        if task.mark != before.get(task.id) and (task.id in before or task.mark.state != "open")
    }
    return read.but(plan=mark(read.plan, gained)), now


def companions(request: Request, git: Git, read_at: str) -> list[str]:
    """Check out the config and the plan's documents, if committed there but not pushed."""
    shared = git.ask("merge-base", read_at, "HEAD")
    if shared in (None, read_at):
        return []
    file = request.file
    beside = str(Path(file.name).with_name(f"PREREQUISITES-{file.stub}.md"))
    wanted = [
        "CLAUDE.md",
        ".planloop",
        ":(exclude).planloop/plans",
        *(f":(literal){name}" for name in (beside, *request.documents) if not name.startswith("/")),
    ]
    changed = ("diff", "--name-only", "--no-renames", "-z")
    ahead = git.paths(*changed, "--diff-filter=AM", shared, read_at, "--", *wanted)
    on_branch = set(git.paths(*changed, shared, "HEAD", "--", *wanted))
    names = [name for name in ahead if name not in on_branch and not (git.path / name).is_dir()]
    edited = look(git).changed if names else []
    if unedited := [name for name in names if name not in edited]:
        git("--literal-pathspecs", "checkout", read_at, "--", *unedited)
    return names


def _as_committed(request: Request, git: Git, commit: str | None) -> Edition | None:
    name, on_disk = request.file.name, PlanOnDisk.of(request)
    source = commit and git.file_at(commit, name)
    if not commit or not source:
        return None
    try:
        return on_disk.parse(source, git.file_at(commit, tracker_name(name)))
    except PlanloopError:
        return None
