"""`planloop start --dry-run`: what would run. No server is started, and nothing is changed."""

from pathlib import Path
from typing import Any

from ...flows import text
from ...flows.config import Config
from ...flows.forecast import rounds
from ...flows.jobs import Session
from ...flows.plans.plan import Task
from ...flows.prompts.fill import prompt
from ...flows.request import Options, Place
from ...flows.run import GOAL, Run
from ...workers.checkouts.standing import with_marks_of_branch
from ...workers.intake import drafting
from ...workers.intake.drafting import Draft
from ...workers.intake.repository import Location
from ...workers.sessions import skills
from ...workers.setup import settings
from ..output import Output

TASKS_SHOWN = 200
MOST_LANES = 64


def preview(
    output: Output, here: Location, paths: list[Path], options: Options, verbose: bool
) -> int:
    drafts = [_draft(here, path, options) for path in paths]
    drafting.refuse_clashes(drafts)
    data = [_show(output, draft, verbose) for draft in drafts]
    output.say("This was a dry run: nothing was started or changed.")
    return output.result(data[0] if len(data) == 1 else {"runs": data})


def _draft(here: Location, path: Path, options: Options) -> Draft:
    if here.git.commit_of("HEAD") is None:
        place = Place(repository=str(here.checkout), checkout=str(here.checkout))
        return drafting.with_plan(drafting.of_repository(here, options, place), path)
    draft = drafting.of_plan(here, path, options, ask=lambda _: True, online=False)
    draft.plan = with_marks_of_branch(draft.plan, draft.request, here.git)
    return draft


def _show(output: Output, draft: Draft, verbose: bool) -> dict[str, Any]:
    request, plan = draft.request, draft.plan
    config, goal = request.config, request.options.goal
    order = [task for together in rounds(plan, config.loop.parallel) for task in together]
    side_by_side = [] if goal else [r for r in rounds(plan, MOST_LANES) if len(r) > 1]
    states = [task.mark.state for task in plan.tasks]
    counts = {"total": len(states)} | {s: states.count(s) for s in ("done", "blocked", "open")}
    checks = {
        level: [command.run for command in getattr(config.checks, level)]
        for level in settings.CHECK_LISTS
    }
    tally = ", ".join(f"{number} {state}" for state, number in counts.items() if number)
    facts = {
        "Plan": [f"{request.file.name} ({'goal' if goal else plan.format})"],
        "Tasks": [tally or "none"],
        "Branch": [_branch(draft)],
        "Checks": [
            f"{run} ({settings.CHECK_LISTS[level]})" for level in checks for run in checks[level]
        ],
        "Limits": [", ".join(_limits(config, goal))],
        "By hand": [text.one_line(item) for item in plan.manual],
    }
    for label, values in facts.items():
        for number, value in enumerate(values or ["none"] * (label == "Checks")):
            output.say(f"{'' if number else label:<10}{value}")
    _say_order(output, order, side_by_side, config.loop.parallel)
    for notice in draft.notices:
        output.notice(notice)
    first = _first_prompt(draft, order) if verbose else None
    output.say(f"\nThe first prompt:\n\n{first}" if first else "")
    output.summary(f"{request.file.name} ({plan.format}): {text.count(len(order), 'task')} to run")
    return {
        "plan": request.file.name,
        "format": plan.format,
        "tasks": counts,
        "order": [{"id": task.id, "title": task.title, "line": task.line} for task in order],
        "side_by_side": [[task.id for task in together] for together in side_by_side],
        "manual": plan.manual,
        "checks": checks,
        "branch": request.place.branch or None,
        "worktree": request.place.checkout if request.place.in_worktree else None,
        "limits": config.limits.model_dump(),
        "prompt": first,
    }


def _branch(draft: Draft) -> str:
    place, options = draft.request.place, draft.request.options
    if not place.branch:
        return "none: a run needs a git repository with a commit"
    base = f"the branch of run {options.after_run}" if options.after_run else place.base_ref
    if options.as_worktree:
        return f"{place.branch}, based on {base}, in {place.checkout}"
    is_settled = options.create_branch or place.branch == draft.here.branch
    return f"{place.branch}, based on {base}" + (
        "" if is_settled else " (`start` asks first; --create-branch says yes)"
    )


def _limits(config: Config, goal: bool) -> list[str]:
    limits, wait = config.limits, config.capacity.max_wait_minutes
    found = [
        limits.iterations and text.count(limits.iterations, "turn" if goal else "task session"),
        limits.tokens and text.tokens(limits.tokens),
        limits.cost and text.dollars(limits.cost),
        wait is not None and f"{wait:g} minutes of waiting for capacity",
        f"{config.task.timeout_minutes:g} minutes a session",
    ]
    return [limit for limit in found if limit]


def _say_order(
    output: Output, order: list[Task], side_by_side: list[list[Task]], lanes: int
) -> None:
    numbers = {task.id: str(number) for number, task in enumerate(order, 1)}
    lines = [f"{numbers[task.id]:>4}. {text.one_line(task.title)}" for task in order[:TASKS_SHOWN]]
    if len(order) > TASKS_SHOWN:
        lines.append(f"      … {len(order) - TASKS_SHOWN} more; --json lists them all")
    if side_by_side:
        groups = [" + ".join(numbers[task.id] for task in together) for together in side_by_side]
        how = f"up to {lanes} at once" if lanes > 1 else "with --parallel N"
        lines += ["", f"Can run side by side ({how}): {text.some(groups, 10)}"]
    output.say("\n".join(["", *(lines or ["No task is left to run."])]))


def _first_prompt(draft: Draft, order: list[Task]) -> str | None:
    request, plan = draft.request, draft.plan
    run = Run(id="dry-run", started_at=0, worker="", request=request, plan=plan)
    found = {"workspace": request.place.checkout}
    if request.options.goal:
        return prompt(run, Session(role="goal", template="goal", work=GOAL), found)
    if not order:
        return None
    task = order[0]
    stage = "" if task.stage is None else plan.stages[task.stage].context
    resolver = request.config.task.skills
    found["skills"] = skills.skills_for(resolver, task, stage, draft.here.checkout, draft.env)
    return prompt(run, Session(role="task", template="task", title=task.title, work=task.id), found)
