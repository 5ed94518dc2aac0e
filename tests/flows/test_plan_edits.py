"""A plan that is edited while a session runs."""

import json

import pytest

from planloop.flows.plans.edits import reconcile
from planloop.flows.plans.read import read_plan

KNOWN = "# Shop\n\n- [x] Add the cart\n- [ ] Price it  {model=haiku}\n  with tax\n- [ ] Ship it\n"


def edit(text, known=KNOWN):
    plan, restored = reconcile(read_plan(known, "plan"), text, "plan")
    return plan.text, restored


def test_added_tasks_count_as_open_and_notes_stay():
    noted = KNOWN.replace("tax\n", "tax\n  see vat.py\n")
    assert edit(noted + "- [x] Announce it\n") == (noted + "- [ ] Announce it\n", ())


@pytest.mark.parametrize(("old", "new"), [("haiku", "opus"), ("  with tax\n", ""), ("with", "no")])
def test_a_changed_declaration_or_body_is_restored(old, new):
    assert edit(KNOWN.replace(old, new)) == (KNOWN, ("Price it",))


def test_a_note_survives_the_restoring_of_its_task():
    noted = KNOWN.replace("tax\n", "tax\n  see vat.py\n")
    assert edit(noted.replace("[ ] Price it", "[x] Price most of it")) == (noted, ("Price it",))


def test_a_reworded_task_is_told_from_one_added_beside_it():
    added = KNOWN.replace("- [ ] Ship it", "- [ ] Write docs\n- [ ] Ship it")
    assert edit(added.replace("Ship it", "Ship it later")) == (added, ("Ship it",))


def test_an_equal_title_inserted_above_takes_neither_the_mark_nor_the_id():
    known = read_plan(KNOWN, "plan")
    plan, restored = reconcile(known, KNOWN.replace("- [x]", "- [ ] Add the cart\n- [x]"), "plan")
    assert [task.mark.state for task in plan.tasks] == ["open", "done", "open", "open"]
    assert (plan.tasks[1].id, restored) == (known.tasks[0].id, ())


def test_a_removed_stage_comes_back_with_its_heading():
    known = "# Stage: One\n\n- [ ] A\n\n# Stage: Two\n\n- [ ] B\n"
    assert edit("# Stage: One\n\n- [ ] A", known) == (known, ("B",))


def test_a_formatter_harms_no_task():
    formatted = KNOWN.replace("- [", "* [").replace("  {", " {").replace("\n", "\r\n")
    assert edit(formatted) == (formatted, ())


def test_a_story_is_added_while_a_removed_one_comes_back():
    a, b, c = ({"id": name, "title": name, "passes": False} for name in "ABC")
    edited = json.dumps({"userStories": [b, c | {"passes": True}]})
    text, restored = edit(edited, json.dumps({"userStories": [a, b]}))
    assert (json.loads(text), restored) == ({"userStories": [a, b, c]}, ("A",))


@pytest.mark.parametrize("text", ["", "\0\0garbage", "```\n" + KNOWN, "- [ ] All done\n"])
def test_an_emptied_or_garbled_file_gives_the_known_plan(text):
    assert edit(text) == (KNOWN, ("Add the cart", "Price it", "Ship it"))
