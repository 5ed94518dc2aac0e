"""Which of a step's events a person is told about."""

from ..errors import Exit
from ..events import Event
from ..jobs import Notify
from ..step import Step

ENDINGS = {
    Exit.OK: "done",
    Exit.HALTED: "halted",
    Exit.BLOCKED: "blocked",
    Exit.CI_RED: "CI is still red",
    Exit.LIMIT: "a limit was reached",
}


def send(step: Step) -> None:
    run = step.run
    if run.request.notifies and run.host:
        for job in filter(None, map(_notification, step.events)):
            name = run.request.file.stub or run.request.place.branch
            body = f"{job.body}\nRun {run.id} on {run.request.place.branch}."
            step.start(job.but(title=f"planloop {name}: {job.title}", body=body))


def _notification(event: Event) -> Notify | None:
    match event.name, event.data:
        case "pr", {"url": url}:
            return Notify(title="pull request ready", body=str(url), needs_person=False)
        case "waiting", {"kind": "credits", "first": True}:
            body = "The account is out of credits. The run goes on once it has some."
            return Notify(title="waiting on credits", body=body, needs_person=True)
        case "waiting", {"kind": "approval", "reason": reason}:
            return Notify(
                title="CI awaits approval", body=f"Waiting for {reason}.", needs_person=True
            )
        case "exit", {"code": int(code), "reason": reason} if code != Exit.STOPPED:
            title = ENDINGS.get(Exit(code), "needs a person")
            return Notify(title=title, body=str(reason), needs_person=bool(code))
        case _:
            return None
