"""Works out which task of an edited plan is which task of the plan before the edit."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Hashable
from difflib import SequenceMatcher

from .order import slug
from .plan import Task

ALIKE = 0.6
MAX_COMPARISONS = 2500

Key = Callable[[list[Task], int], Hashable]


def above(tasks: list[Task], at: int) -> str:
    return tasks[at - 1].title if at else ""


# Each key pairs only groups of equal size, so a later one settles what an earlier one left open.
CLUES: tuple[Key, ...] = (
    lambda tasks, at: (tasks[at].title, tasks[at].body),
    lambda tasks, at: (tasks[at].title, tasks[at].body, tasks[at].mark),
    lambda tasks, at: (tasks[at].title, tasks[at].body, above(tasks, at)),
    lambda tasks, at: tasks[at].title,
    lambda tasks, at: (tasks[at].title, tasks[at].mark),
    lambda tasks, at: (tasks[at].title, above(tasks, at)),
)


def pair(old: list[Task], new: list[Task]) -> dict[int, int]:
    """For each old task that is still there, reworded or not, its place among the new."""
    pairs: dict[int, int] = {}

    def left() -> tuple[list[int], list[int]]:
        used = set(pairs.values())
        lost = [at for at in range(len(old)) if at not in pairs]
        return lost, [at for at in range(len(new)) if at not in used]

    def join(key: Key, sure: bool) -> None:
        groups = defaultdict[Hashable, tuple[list[int], list[int]]](lambda: ([], []))
        for side, (tasks, places) in enumerate(zip((old, new), left(), strict=True)):
            for at in places:
                groups[key(tasks, at)][side].append(at)
        for olds, news in groups.values():
            if not sure or len(olds) == len(news):
                pairs.update(zip(olds, news, strict=False))

    for clue in CLUES:
        join(clue, sure=True)
    join(lambda tasks, at: tasks[at].title, sure=False)
    join(lambda tasks, at: tasks[at].id, sure=False)
    lost, added = left()
    if len(lost) * len(added) <= MAX_COMPARISONS:
        # A rewording stays between its neighbours; a like title elsewhere is a new task.
        kept_old, kept_new = sorted(pairs), sorted(pairs.values())
        scores = [
            (likeness(old[a], new[b]), a, b)
            for a in lost
            for b in added
            if bisect(kept_old, a) == bisect(kept_new, b)
        ]
        for score, a, b in sorted(scores, key=lambda entry: -entry[0]):
            if score >= ALIKE and a in lost and b in added:
                pairs[a] = b
                lost.remove(a)
                added.remove(b)
    # What stands in the very place of a lost task is that task, however it now reads.
    used = set(pairs.values())
    for at in lost:
        if at == 0 or at - 1 in pairs:
            place = pairs[at - 1] + 1 if at else 0
            if place < len(new) and place not in used and not own_id(new[place]):
                pairs[at] = place
                used.add(place)
    return pairs


def likeness(old: Task, new: Task) -> float:
    if own_id(old) and own_id(new):
        return 0
    if old.title in new.title:
        return 1
    return SequenceMatcher(None, old.title[:120].lower(), new.title[:120].lower()).ratio()


def own_id(task: Task) -> bool:
    return not task.id.startswith(slug(task.title))
