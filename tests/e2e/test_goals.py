"""`start --goal`."""

import re
from pathlib import Path


def going_on(*remaining):
    return {"status": "continue", "summary": "Made progress.", "remaining": remaining}


def test_one_session_goes_on_turn_after_turn_until_it_is_done_and_the_checks_agree(project):
    project.configure(checks={"task": ["! ls bug"]})
    project.agent(kind="goal", times=1, report=going_on("Add two", "Add three"))
    project.agent(kind="goal", times=1, sh="true", report=going_on("Add two", "Add three"))
    project.agent(kind="goal", times=1, sh="touch bug")
    project.agent(kind="goal", sh="rm bug")

    data = project.start("--goal", "-n", "2", "--json", code=18).data
    assert (data["tasks"]["done"], len(project.subjects())) == (1, 1)

    project.planloop("continue")

    turns = project.sessions("goal")
    assert [turn.resumed for turn in turns] == [False, True, True, True]
    assert len({turn.session for turn in turns}) == 1
    assert "! ls bug" in turns[3].prompt
    assert project.git("show", "origin/feat/plan:plan.md").count("[x]") == 3
    assert len(project.subjects("origin/feat/plan")) == 3


def test_prose_is_a_goal_for_a_session_that_the_user_began(project):
    project.commit({"plan.md": "Make it faster.\n"})
    assert "--goal" in project.start(code=2).err
    assert "no Claude Code session" in project.start("--goal", "--from-session=last", code=2).err
    folder = Path(project.env["HOME"], ".claude/projects", re.sub(r"\W|_", "-", str(project.path)))
    folder.mkdir(parents=True)
    (folder / "by-hand.jsonl").write_text('{"type": "user"}\n')

    project.start("--goal", "--from-session=last")

    (turn,) = project.sessions("goal")
    assert (turn.session, turn.resumed) == ("by-hand", True)
    assert "Make it faster." in turn.prompt
