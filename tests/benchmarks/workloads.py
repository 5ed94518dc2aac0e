"""Random plans of four shapes, and the least time that they could take."""

import heapq
import math
import random
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

SIGMA = 0.8
LAYER_WIDTHS = (2, 8)
MEAN_DEPENDENCIES = 1.5


@dataclass(frozen=True)
class Task:
    name: str
    seconds: float
    after: tuple[str, ...] = ()

    @property
    def title(self):
        return f"Write {self.name}.txt"


@dataclass(frozen=True)
class Workload:
    tasks: list[Task]
    """Each comes after those that it needs."""
    check_seconds: float = 0

    @cached_property
    def jobs(self):
        """The tasks, and a check after each where there are checks."""
        checks = [Task(f"check-{t.name}", self.check_seconds, (t.name,)) for t in self.tasks]
        return self.tasks + (checks if self.check_seconds else [])

    @property
    def serial(self):
        return sum(job.seconds for job in self.jobs)

    def lower_bound(self, lanes):
        ends = {}
        for job in self.jobs:
            ends[job.name] = job.seconds + max((ends[name] for name in job.after), default=0)
        return max(*ends.values(), self.serial / lanes)

    def never_idle(self, lanes):
        """With no overhead, and ranking as planloop does where priorities are equal.

        The job with the longest chain behind it goes first, then the earliest in the plan. A
        chain is a count of jobs, since no scheduler knows their lengths.
        """
        chain = {job.name: 1 for job in self.jobs}
        for job in reversed(self.jobs):
            for name in job.after:
                chain[name] = max(chain[name], chain[job.name] + 1)
        waiting = sorted(self.jobs, key=lambda job: -chain[job.name])
        now, running, done = 0, [], set()
        while waiting or running:
            ready = [job for job in waiting if done.issuperset(job.after)]
            for job in ready[: lanes - len(running)]:
                waiting.remove(job)
                heapq.heappush(running, (now + job.seconds, job.name))
            now, name = heapq.heappop(running)
            done.add(name)
        return now

    def levels(self):
        """Each task in the first group that follows all that it needs."""
        depth = {}
        for task in self.tasks:
            depth[task.name] = 1 + max((depth[name] for name in task.after), default=0)
        ordered = sorted(self.tasks, key=lambda task: depth[task.name])
        return [list(level) for _, level in groupby(ordered, lambda task: depth[task.name])]

    def plan(self):
        lines = (
            f"- [ ] {task.title} {{id={task.name} after={','.join(task.after) or 'none'}}}\n"
            for task in self.tasks
        )
        return "# Plan\n\n" + "".join(lines)


def independent(tasks, _):
    return Workload(tasks)


def layered(tasks, dice):
    """Layers of 2 to 8 tasks, each of which needs 1 to 3 of the layer before."""
    placed, before = [], []
    while rest := tasks[len(placed) :]:
        layer = rest[: dice.randint(*LAYER_WIDTHS)]
        for task in layer:
            needs = dice.sample(before, min(len(before), dice.randint(1, 3)))
            placed.append(replace(task, after=tuple(need.name for need in needs)))
        before = layer
    return Workload(placed)


def graph(tasks, dice):
    """Every pair is as likely as any other to be a dependency."""
    chance = 2 * MEAN_DEPENDENCIES / max(1, len(tasks) - 1)
    return Workload(
        [
            replace(task, after=tuple(need.name for need in tasks[:at] if dice.random() < chance))
            for at, task in enumerate(tasks)
        ]
    )


def sequential(tasks, _):
    """One chain. Its check takes as long as the mean session."""
    chain = [replace(task, after=(tasks[at].name,)) for at, task in enumerate(tasks[1:])]
    mean = sum(task.seconds for task in tasks) / len(tasks)
    return Workload([tasks[0], *chain], check_seconds=round(mean, 3))


SHAPES = {shape.__name__: shape for shape in (independent, layered, graph, sequential)}


def draw(shape, seed, count, median_seconds):
    """One seed gives every shape the same log-normal lengths."""
    dice = random.Random(seed)
    lengths = [dice.lognormvariate(math.log(median_seconds), SIGMA) for _ in range(count)]
    tasks = [Task(f"part-{n + 1}", round(seconds, 3)) for n, seconds in enumerate(lengths)]
    return SHAPES[shape](tasks, dice)
