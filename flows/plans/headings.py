"""ralphex's and superpowers' plans: each `Task N` heading is a task, and its boxes are steps."""

import re
from collections import Counter

from .declarations import body, declared_task
from .markdown import Document, Heading
from .notation import BOX, STARTED, comment_mark, with_comment, with_sign
from .plan import Mark, Task

TASK = re.compile(
    r"\W{0,6}(?:Task|Iteration) #?(?P<id>(?:[A-Z]{1,3}[.-]?)?\d\w{0,9}(?:[.-]\d\w{0,9}){0,5}"
    r"|[A-Z]{1,4}(?=:))(?:\*\*)?(?: ?[:：.)]| [-–—]|(?= )|$)(?:\*\*)? ?(?P<title>.*)",
    re.IGNORECASE,
)
STEP = re.compile(r"\**Step \d")
ABOUT_BOXES = re.compile(r"\[[ xX]?\]")


def found(doc: Document, pattern: re.Pattern[str] = TASK) -> list[tuple[Heading, re.Match[str]]]:
    """The headings that are tasks. A lone `# Task 12: ...` over boxes is a checklist's title."""
    matches = [(h, match) for h in doc.headings if (match := pattern.match(h.text))]
    if len(matches) == 1 and matches[0][0].level == 1 and doc.boxes:
        return []
    return matches


def by_superpowers(doc: Document) -> bool:
    return any(STEP.match(box.text) for box in doc.boxes) or any(
        line.startswith("**Step 1") or (line.startswith(">") and "superpowers:" in line)
        for line in doc.lines
    )


def section_ends(doc: Document, starts: list[Heading]) -> list[int]:
    """A task ends at the next one, or at a heading that is outside it."""
    ends, lines = [], {heading.line for heading in starts}
    current = None
    for heading in doc.headings:
        is_task = heading.line in lines
        if current and (is_task or heading.level <= max(current.level - 1, min(current.level, 2))):
            ends.append(heading.line)
            current = None
        if is_task:
            current = heading
    return [*ends, len(doc.lines)] if current else ends


def read(doc: Document) -> list[Task]:
    matches = found(doc)
    starts = [heading for heading, _ in matches]
    tasks, ranks, sections = [], Counter[str](), dict[tuple[str, int], int]()
    for at, end in enumerate(section_ends(doc, starts)):
        heading, match = matches[at]
        limit = starts[at + 1].line if at + 1 < len(starts) else len(doc.lines)
        # A template quoted with nested fences leaks its headings into the task.
        if late := [box for box in doc.boxes_in(end, limit) if STEP.match(box.text)]:
            end = next_section(doc, late[-1].line, limit)
        boxes = doc.boxes_in(heading.line, end)
        if not boxes and limit < heading.end:
            continue  # It only groups the tasks under it.
        # Numbers may start again in each section.
        label, section = match["id"], heading.parent.line if heading.parent else -1
        ranks[label] += 1
        rank = sections.setdefault((label, section), ranks[label])
        end = doc.trimmed(heading.line, end)
        steps = [box for box in boxes if not ABOUT_BOXES.search(box.text)]
        lines = doc.lines[heading.line + 1 : end]
        for step in steps:
            index = step.line - heading.line - 1
            lines[index] = with_sign(lines[index], " ")
        comment = doc.comments.get(heading.line)
        done = all(step.ticked for step in steps) if steps else comment == Mark(state="done")
        task = declared_task(
            doc,
            heading.line,
            title_of(match) or heading.text,
            label if rank == 1 else f"{label}-{rank}",
            body=body(lines),
            mark=comment_mark(comment, done),
            in_progress=any(step.sign in STARTED for step in steps),
            end=end,
            ticks=[step.line + 1 for step in steps],
        )
        tasks.append(task)
    return tasks


def title_of(match: re.Match[str]) -> str:
    title = match["title"]
    return title.removesuffix("**") if title.count("**") == 1 else title


def next_section(doc: Document, line: int, limit: int) -> int:
    starts = (at for at in range(line, limit) if at not in doc.hidden)
    return next((at for at in starts if doc.lines[at].startswith(("# ", "## "))), limit)


def tick(lines: list[str], task: Task, mark: Mark) -> None:
    done = mark.state == "done"
    for step in task.ticks:
        box = BOX.match(lines[step - 1])
        # The finished steps of an unfinished task stay ticked.
        if done or task.mark.state == "done" or (box and box["sign"] in STARTED):
            lines[step - 1] = with_sign(lines[step - 1], "x" if done else " ")
    lines[task.line - 1] = with_comment(lines[task.line - 1], None if done and task.ticks else mark)
