"""DevLoop's plans: `### TASK-001` headings with a status, a priority and dependencies."""

import re

from ..text import one_line
from .declarations import body, declared_task
from .headings import found, section_ends, title_of
from .markdown import Document
from .notation import BULLET, comment_mark, with_comment
from .plan import Mark, Task

TASK = re.compile(
    r"\W{0,6}(?P<id>TASK-\d{1,9}[a-z]{0,3}(?:\.\d{1,9})?)(?:\*\*)?"
    r"(?: ?[:：.]| [-–—]|(?= )|$)(?:\*\*)? ?(?P<title>.*)",
    re.IGNORECASE,
)
FIELD = re.compile(
    rf"[\s\ufeff\u200b]*+(?:{BULLET}\s++)?[*_]*+(?P<key>status|priority|dependencies|depends on)"
    r"[*_\s]*+[:：](?:[^\w\r\n<(]*+(?=\w)|[*_]*+)(?P<word>in[^\w\r\n]progress|[\w-]*+)",
    re.IGNORECASE,
)
REFERENCE = re.compile(r"TASK-\w+(?:\.\d+)?", re.IGNORECASE)
PRIORITIES = {"critical": -2, "high": -1, "medium": 0, "low": 1}
DONE = ("done", "complete", "completed")
NOTHING = ("", "none", "n", "no", "na")


def read(doc: Document) -> list[Task]:
    matches = found(doc, TASK)
    ends = section_ends(doc, [heading for heading, _ in matches])
    tasks = [
        read_task(doc, heading.line, doc.trimmed(heading.line, end), match)
        for (heading, match), end in zip(matches, ends, strict=True)
    ]
    return sorted(tasks, key=lambda task: re.sub(r"\d+", lambda n: n[0].zfill(9), task.id.upper()))


def read_task(doc: Document, start: int, end: int, heading: re.Match[str]) -> Task:
    lines, words = dict[str, int](), dict[str, str]()
    for at in range(start + 1, end):
        if at not in doc.hidden and (field := FIELD.match(doc.lines[at])):
            key = field["key"].lower().replace("depends on", "dependencies")
            lines.setdefault(key, at)
            words.setdefault(key, re.sub("[ _]", "-", field["word"].lower()))
    status, priority = words.get("status"), words.get("priority", "medium")
    if status not in (None, "pending", "in-progress", *DONE):
        doc.warn(lines["status"], "the status is not pending, in-progress or done: it is pending.")
    if priority not in PRIORITIES:
        doc.warn(lines["priority"], "the priority is not high, medium or low: it is medium.")
    comment = doc.comments.get(start)
    done = comment == Mark(state="done") if status is None else status in DONE
    task = declared_task(
        doc,
        start,
        title_of(heading),
        heading["id"].upper()[:5] + heading["id"][5:],
        body=body([doc.lines[at] for at in range(start + 1, end) if at != lines.get("status")]),
        mark=comment_mark(comment, done),
        in_progress=status == "in-progress",
        priority=PRIORITIES.get(priority, 0),
        follows=0,
        end=end,
        ticks=[] if status is None else [lines["status"] + 1],
    )
    if "dependencies" not in lines:
        return task
    after = dependencies(doc, lines["dependencies"], end, words["dependencies"])
    return task.but(after=(*task.after, *after))


def dependencies(doc: Document, line: int, end: int, first_word: str) -> list[str]:
    if first_word and first_word in NOTHING:
        return []
    text = doc.lines[line]
    margin = len(text) - len(text.lstrip())
    for more in doc.lines[line + 1 : end]:
        if not more[: margin + 1].isspace() or FIELD.match(more):
            break
        text += more
    names = REFERENCE.findall(text)
    if re.search(r"TASK-\w++\s*+(?:\.\.|[–—…-]|to\b|through\b)[.\s]*+(?:TASK-|\d)", text) or (
        first_word and not names
    ):
        shown = one_line(text, 60)
        raise doc.refusal(line, f"cannot read `{shown}`. List each id, with commas, or `none`.")
    return names


def tick(lines: list[str], task: Task, mark: Mark) -> None:
    done = mark.state == "done"
    for at in task.ticks:
        field = FIELD.match(line := lines[at - 1])
        if field and (task.in_progress or done != (task.mark.state == "done")):
            word = ("" if field["word"] else " ") + ("done" if done else "pending")
            lines[at - 1] = line[: field.start("word")] + word + line[field.end("word") :]
    lines[task.line - 1] = with_comment(lines[task.line - 1], None if done and task.ticks else mark)
