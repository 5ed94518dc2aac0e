"""The options that many commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from . import completion
from .output import FORMATS

F = TypeVar("F", bound=Callable[..., Any])


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


# `main` has read the format already. The command is handed the `Output` as its first argument.
with_output = together(
    click.option(
        "--output", type=click.Choice(FORMATS), expose_value=False, help="The output's format."
    ),
    click.option("--json", is_flag=True, expose_value=False, help="The same as --output=json."),
    click.pass_obj,
)
workspace = click.option(
    "-w", "--workspace", type=click.Path(path_type=Path), metavar="DIR", help="The repository."
)
feature = click.option(
    "--feature",
    metavar="NAME",
    shell_complete=completion.features,
    help="The plan with this short name.",
)
which_run = together(
    click.option(
        "-s",
        "--session-id",
        metavar="ID",
        shell_complete=completion.run_ids,
        help="The run; a unique prefix is enough.",
    ),
    feature,
    workspace,
)
