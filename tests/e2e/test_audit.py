"""The audit of a run, and the secrets that must be in nothing that planloop keeps or sends."""

import os
import signal
from pathlib import Path

from tests.support.github import green, red, serve_github
from tests.support.programs import need
from tests.support.project import eventually

SECRET = "dummy-deploy-secret"


def test_no_event_is_lost_or_doubled_across_a_workers_death(lone_project):
    project = lone_project
    project.commit({"plan.md": "- [ ] Add one\n"})
    gate = f"until [ -e {project.folder}/released ]; do sleep 0.05; done"
    huge = "head -c 50000000 /dev/zero | tr '\\0' x; echo"
    rest = f"""{gate}; echo 'not JSON'; {huge}; echo '{{"type": "novel", "n": 3}}'"""
    project.program("noisy", f'echo \'{{"type": "novel", "n": 1}}\'; {rest}')
    agent = (project.bin / "claude").read_text().splitlines()[1]
    project.program("claude", f'[ "$PLANLOOP_KIND" = task ] && noisy\n{agent}')
    project.start("-d")
    eventually(lambda: '"novel"' in project.planloop("logs", "--audit").out)

    (worker,) = project.planloop("workers", "--json").data["workers"]
    os.kill(worker["pid"], signal.SIGKILL)
    project.release()

    run = project.finish()
    audit = project.planloop("logs", "--audit").lines
    of_task = [line["event_type"] for line in audit if line.get("role") == "task"]
    assert (run["state"], of_task) == (
        "done",
        ["novel", "text", "text", "novel", "system", "result"],
    )
    assert {line.get("role") for line in audit} == {None, "probe", "task", "wrap-up"}
    assert all({"attempt_no", "session_id"} <= line.keys() for line in audit)
    assert {line["run_id"] for line in audit} == {run["id"]}
    assert [line["event_type"] for line in audit].count("planloop.task-done") == 1
    kept = Path(project.env["PLANLOOP_HOME"]).rglob("audit.jsonl")
    assert {path.stat().st_mode & 0o777 for path in kept} == {0o600}


def test_a_secret_is_masked_in_the_output_in_redis_in_git_and_in_the_pull_request(lone_project):
    need("gh")
    project = lone_project
    project.env["DEPLOY_TOKEN"] = SECRET
    project.commit({"plan.md": "- [ ] Add one\n"})
    check = "! test -e bug || { echo $DEPLOY_TOKEN; exit 1; }"
    project.configure(
        pr={"repo": "acme/widgets"}, ci={"pollSeconds": 0.01}, checks={"task": [check]}
    )
    leak = f"It is {SECRET}."
    said = {"type": "assistant", "message": {"content": [{"type": "text", "text": leak}]}}
    report = {"status": "done", "summary": leak, "findings": [leak]}
    project.agent(sh="touch bug", events=[said], report=report)
    project.agent(kind="repair", sh="rm -f bug; date +%N >> fix")
    project.agent(kind="wrap-up", report={"title": leak, "body": leak})

    with serve_github(project.origin, project.env) as hub:
        hub.ci(red(f"error: {leak}"), green())
        shown = project.start("--retry", "1", "-v").out

    shown += project.planloop("logs", "--audit").out + project.git("log")
    assert "It is ***." in shown and "It is ***." in hub.pulls[0].body
    assert SECRET not in shown + hub.pulls[0].title + hub.pulls[0].body
    folders = (
        Path(project.env["PLANLOOP_HOME"]),
        project.path / ".git/planloop",
        project.path / ".planloop",
    )
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert any(path.suffix == ".aof" for path in files)
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []
