"""The files that `init` adds to a repository, and the commit that holds only them."""

from pathlib import Path

from ...flows.config import Config
from ...flows.errors import Exit, PlanloopError
from ...flows.subjects import housekeeping
from ...flows.text import one_line, some
from ..checkouts.commits import HOOK_SECONDS
from ..checkouts.ownership import Ownership
from ..checkouts.tree import look
from ..intake.repository import Location
from . import settings
from .project import detect_checks


def refuse_busy(here: Location) -> None:
    """A commit from outside would halt the run."""
    if run_id := Ownership.of(here.checkout).run:
        raise PlanloopError(
            f"Run {run_id} is at work in {here.checkout}. Wait for its end, or "
            f"`planloop stop -s {run_id}`."
        )


def write_config(here: Location) -> bool:
    """False if there is one already."""
    path = settings.project_file(here.project)
    if path.exists():
        return False
    path.parent.mkdir(exist_ok=True)
    path.write_text(settings.starter(detect_checks(here.project), None), encoding="utf-8")
    return True


def has_guide(here: Location) -> bool:
    return any((here.checkout / name).exists() for name in ("CLAUDE.md", ".claude/CLAUDE.md"))


def write_guide(here: Location, config: Config) -> Path:
    """A `CLAUDE.md` to build on."""
    lines = [f"# {here.repository.name}", ""]
    if (here.checkout / "AGENTS.md").exists():
        lines += ["@AGENTS.md", ""]
    lines += [f"Plans are in `{config.plan.dir}`. planloop ticks their tasks and commits each."]
    checks = (*config.checks.task, *config.checks.stage, *config.checks.loop)
    if runs := dict.fromkeys(check.run.partition(" --junitxml")[0] for check in checks):
        lines += ["", "A change is finished when these pass:", "", *(f"- `{run}`" for run in runs)]
    path = here.checkout / "CLAUDE.md"
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def is_committed(here: Location, path: Path) -> bool:
    return here.git.ask("cat-file", "-e", f"HEAD:{here.name_of(path)}") is not None


def commit(here: Location, paths: list[Path], action: str, format: str | None) -> list[str]:
    """Commit those of these files that git sees changed. What the user has staged stays staged."""
    git, tree = here.git, look(here.git)
    inside = (here.name_of(path) for path in paths if path.is_relative_to(here.checkout))
    names = [name for name in dict.fromkeys(inside) if name in tree.changed]
    if not names:
        return []
    new = [name for name in names if name in tree.untracked]
    if new:
        git("--literal-pathspecs", "add", "--", *new)
    args = ("--literal-pathspecs", "commit", "-q", "--only", "-m", housekeeping(action, format))
    done = git.run(*args, "--", *names, timeout=HOOK_SECONDS)
    if done.returncode:  # a hook may fail once for having tidied a file
        done = git.run(*args, "--", *names, timeout=HOOK_SECONDS)
    if done.returncode:
        if new:
            git("--literal-pathspecs", "rm", "-q", "--cached", "--force", "--", *new)
        raise PlanloopError(
            f"git refused to commit {some(names)} ({one_line(done.stdout + done.stderr, 600)}). "
            "The files are in place, and `planloop start` needs no commit of them.",
            Exit.HALTED,
        )
    return names
