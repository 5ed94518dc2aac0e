"""`planloop repair`."""

import re
from pathlib import Path
from typing import Any

import click

from ...flows.errors import PlanloopError
from ...workers.broker import Broker
from ...workers.intake import drafting
from ...workers.intake.repository import locate
from .. import options as shared
from ..output import Output
from ..run_options import locally, options_from, spending
from ..starting import Manner, start_runs

REFERENCE = re.compile(r"(?:#|https://[^/]+/([^/]+/[^/]+)/pull/)?([1-9]\d*)(?:[/#?]\S*)?")


@click.command()
@click.argument("pr", required=False)
@shared.workspace
@spending
@locally
@shared.with_output
def repair(
    output: Output,
    pr: str | None,
    workspace: Path | None,
    detached: bool,
    verbose: bool,
    hint: bool,
    **flags: Any,
) -> int:
    """Wait for a pull request's CI, and repair what is red or conflicts.

    PR is its number or its address; without it, the pull request of this branch. Any other
    branch is repaired in a worktree.
    """
    found = REFERENCE.fullmatch(pr.strip()) if pr else None
    if pr and not found:
        raise PlanloopError(f"{pr!r} is neither the number nor the address of a pull request.")
    options = options_from({**flags, "ci_wait": True})
    draft = drafting.of_pull_request(locate(workspace), int(found[2]) if found else None, options)
    github = draft.request.place.github or ""
    if found and found[1] and not f"/{github}".lower().endswith(f"/{found[1]}".lower()):
        raise PlanloopError(f"{pr} is no pull request of {github}.")
    return start_runs(output, Broker(), [draft], Manner(detached, verbose, hint))
