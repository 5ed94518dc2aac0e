"""Whose each change in a checkout is. Only the run's own are ever committed."""

import json
from dataclasses import dataclass, field, fields
from pathlib import Path, PurePosixPath
from typing import Self

from ..home import checkout_folder, write_whole
from .tree import Tree, fingerprint, stamp


@dataclass
class Ownership:
    """Kept under PLANLOOP_HOME, so that it outlives the run and Redis."""

    checkout: str
    format: int = 1
    run: str = ""
    """The run at work here, until it has closed."""
    theirs: list[str] | None = None
    """Untracked or ignored when the run began. A folder ends in a slash."""
    working_on: str = ""
    """The title of the work in progress."""
    opening: dict[str, str] = field(default_factory=dict[str, str])
    """The stamp of each file that was already changed when that work began."""
    leftovers: dict[str, str] = field(default_factory=dict[str, str])
    """The fingerprint of each file that an ended run changed and could not commit."""
    set_up_for: str = ""
    """For a worktree, a digest of the lockfiles that it was last set up from."""

    @classmethod
    def of(cls, checkout: Path) -> Self:
        path = checkout_folder(checkout) / "ownership.json"
        stored = json.loads(path.read_text()) if path.exists() else {}
        known = {f.name: stored[f.name] for f in fields(cls)[1:] if f.name in stored}
        return cls(str(checkout), **known)

    def save(self) -> None:
        path = checkout_folder(Path(self.checkout)) / "ownership.json"
        write_whole(path, json.dumps(vars(self)))

    def open(self, tree: Tree, title: str) -> None:
        """Work begins: whatever is changed by now came from the user, a check or the set-up."""
        theirs = set(self.theirs or ())
        self.working_on = title
        self.opening = {
            name: stamp(Path(self.checkout, name))
            for name in tree.changed
            if name not in self.leftovers and name not in theirs
        }
        self.save()

    def close(self) -> None:
        """The work is committed."""
        self.working_on, self.leftovers = "", {}
        self.save()

    def ours(self, tree: Tree) -> list[str]:
        theirs = set(self.theirs or ())
        folders = {name for name in theirs if name.endswith("/")}
        tracked_before = set(tree.unstaged) - set(tree.staged)

        def is_theirs(name: str) -> bool:
            inside = folders and any(f"{p}/" in folders for p in PurePosixPath(name).parents)
            if (name in theirs or inside) and name not in tracked_before:
                return True
            return name in self.opening and self.opening[name] == stamp(Path(self.checkout, name))

        return [name for name in tree.changed if not is_theirs(name)]

    def keep_leftovers(self, tree: Tree) -> None:
        """A run has ended, or was lost, with work in progress."""
        if self.working_on:
            self.leftovers = {
                name: fingerprint(Path(self.checkout, name)) for name in self.ours(tree)
            }
        self.run = ""

    def intact_leftovers(self, tree: Tree) -> list[str]:
        return [
            name
            for name in tree.changed
            if name in self.leftovers
            and self.leftovers[name] == fingerprint(Path(self.checkout, name))
        ]
