"""`planloop start`."""

from pathlib import Path
from typing import Any

import click

from ...flows.errors import PlanloopError
from ...flows.request import Options
from ...workers.broker import Broker
from ...workers.daemon import kept_seconds, session_slots
from ...workers.intake import discovery, drafting, runtime
from ...workers.intake.repository import Location, anywhere, locate
from ...workers.setup import settings
from .. import completion
from .. import options as shared
from ..output import Output
from ..run_options import flag, locally, options_from, working
from ..selection import by_id
from ..starting import Manner, asking, start_runs


@click.command()
@click.argument("plans", nargs=-1, type=click.Path(path_type=Path), shell_complete=completion.plans)
@click.option(
    "--plan",
    "named",
    multiple=True,
    type=click.Path(path_type=Path),
    shell_complete=completion.plans,
    help="A plan, relative to the repository.",
)
@shared.feature
@shared.workspace
@flag("--create-branch", help="On the base branch, switch to the plan's own without asking.")
@flag("--as-worktree", help="Run in a worktree, and leave this checkout as it is.")
@flag("--any-branch", help="Run on main or master.")
@click.option("--base", metavar="BRANCH", help="The branch to start from and merge into.")
@click.option(
    "--after-run",
    metavar="ID",
    shell_complete=completion.run_ids,
    help="Start once that run is done, stacked on its branch.",
)
@click.option(
    "--from-session", metavar="ID|last", help="With --goal, take over a Claude Code session."
)
@flag("--roadmap", help="Stamp the hop in .planloop/hop.json on the run.")
@click.option(
    "--runtime",
    "runtime_name",
    metavar="VERSION|PATH",
    help="Leave the whole run to that installed planloop.",
)
@working
@click.option("--dry-run", is_flag=True, help="Show what would run, and change nothing.")
@locally
@shared.with_output
def start(
    output: Output,
    plans: tuple[Path, ...],
    named: tuple[Path, ...],
    feature: str | None,
    workspace: Path | None,
    runtime_name: str | None,
    dry_run: bool,
    detached: bool,
    verbose: bool,
    hint: bool,
    **flags: Any,
) -> int:
    """Run each plan task by task, then open its pull request and wait for CI.

    Several plans each get a worktree. With no plan, it is PLAN.md in plan.dir or at the top of
    the repository, else requirements.md, else the only plan there is.
    """
    options = options_from(flags, ask_caller=output.format == "json")
    session_slots()
    kept_seconds()
    here = anywhere(workspace) if dry_run else locate(workspace)
    if runtime_name:
        runtime.enter(runtime_name, here)
    paths = _plans(here, plans, named, feature)
    if len(paths) > 1 or options.after_run:
        options = options.but(as_worktree=True, create_branch=False)
    if dry_run:
        from ..render.dry_run import preview

        return preview(output, here, paths, options, verbose)
    broker = Broker()
    if options.after_run:
        options = _stacked(broker, here, options)
    drafts = [drafting.of_plan(here, path, options, asking(output)) for path in paths]
    return start_runs(output, broker, drafts, Manner(detached, verbose, hint))


def _plans(
    here: Location, typed: tuple[Path, ...], named: tuple[Path, ...], feature: str | None
) -> list[Path]:
    """A path is taken from the current folder, else from the top of the repository."""
    inside = Path.cwd().is_relative_to(here.checkout)
    paths = [
        next((path for path in places if path.is_file()), places[0]).resolve()
        for places in [(p, here.checkout / p) if inside else (here.checkout / p, p) for p in typed]
        + [(here.checkout / p, p) for p in named]
    ]
    if paths and not feature:
        return list(dict.fromkeys(paths))
    plan_dir = settings.load(here.project).plan.dir
    if feature:
        return [*paths, discovery.plan_of_feature(here.checkout, plan_dir, feature)]
    return [discovery.default_plan(here.checkout, plan_dir)]


def _stacked(broker: Broker, here: Location, options: Options) -> Options:
    other = by_id(broker.open(), options.after_run or "")["run"]
    if other["repository"] != str(here.repository):
        raise PlanloopError(
            f"Run {other['id']} is in {other['repository']}, so nothing here can stack on it."
        )
    if "pr.base" in options.settings:
        raise PlanloopError(
            "--after-run takes that run's branch as the base, so it takes no --base."
        )
    return options.but(
        after_run=other["id"], settings={**options.settings, "pr.base": other["branch"]}
    )
