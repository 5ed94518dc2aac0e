"""Making one commit out of chosen paths, with the repository's hooks."""

import re
from collections.abc import Collection
from contextlib import suppress

from ...flows.errors import PlanloopError
from ...flows.excerpts import useful_part
from .. import disk
from ..tools.git import Git
from .tree import Tree, look, stamp

TRAILER = "Planloop-Task"
HOOK_SECONDS = 30 * 60
SIGNING_SECONDS = 10
UNSIGNED = re.compile(r"failed to sign|failed to write commit object")
DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded")


class Refused(Exception):
    def __init__(self, output: str) -> None:
        super().__init__(output)
        self.output = output
        self.by_hook = not UNSIGNED.search(output)


def stage(git: Git, tree: Tree, paths: Collection[str]) -> None:
    """Make the index hold the changes to these paths, and to no others."""
    wanted = set(paths)
    if unwanted := [name for name in tree.staged if name not in wanted]:
        listed = ("--pathspec-from-file=-", "--pathspec-file-nul")
        git("--literal-pathspecs", "reset", "-q", *listed, stdin="\0".join(unwanted))
    # What is staged and since untouched is left so: it may be a file removed from git alone.
    settled = set(tree.staged) - set(tree.unstaged) - set(tree.untracked)
    # Unlike `git add`, this stays linear with thousands of paths.
    if names := [name for name in paths if name not in settled]:
        git(
            "update-index",
            "--add",
            "--remove",
            "--replace",
            "-z",
            "--stdin",
            stdin="\0".join(names) + "\0",
        )


def commit(git: Git, tree: Tree, paths: Collection[str], message: str) -> str:
    """Commit these paths. What a hook rewrites is staged again, whether it passes or fails."""
    stage(git, tree, paths)
    stamps = _stamps(git, paths)
    try:
        _commit(git, message)
    except Refused as refusal:
        if not refusal.by_hook:
            raise
        stamps = _stage_again(git, paths)
        _commit(git, message)
    if stamps != _stamps(git, paths) and not set(paths).isdisjoint(look(git).modified):
        _stage_again(git, paths)
        with suppress(Refused):  # then the commit stands as the hooks first passed it
            _commit(git, message, "--amend")
    return git("rev-parse", "HEAD")


def snapshot(git: Git, tree: Tree, paths: Collection[str], title: str) -> str:
    """A commit of these paths that is on no branch. It only keeps work, so no hook judges it."""
    stage(git, tree, paths)
    return git("commit-tree", "--no-gpg-sign", "-p", "HEAD", git("write-tree"), stdin=f"{title}\n")


def check_signing(git: Git) -> None:
    """Refuse now if commits are signed and signing fails or asks for a passphrase."""
    if git.ask("config", "--type=bool", "commit.gpgsign") == "true":
        done = git.run("commit-tree", "-S", "-m", "test", "HEAD^{tree}", timeout=SIGNING_SECONDS)
        if done.returncode:
            said = done.stderr.strip().splitlines()[-1:] or ["it failed"]
            raise PlanloopError(
                f"Commits are signed here, and signing does not work unattended ({said[0]}). "
                "Unlock the key in its agent, or `git config commit.gpgsign false`."
            )


def _stage_again(git: Git, paths: Collection[str]) -> list[str]:
    stage(git, look(git), paths)
    return _stamps(git, paths)


def _stamps(git: Git, paths: Collection[str]) -> list[str]:
    return [stamp(git.path / name) for name in paths]


def _commit(git: Git, message: str, *flags: str) -> None:
    args = ("commit", "-q", "--allow-empty", "--cleanup=whitespace", "-F", "-", *flags)
    done = git.run(*args, stdin=message, timeout=HOOK_SECONDS)
    if done.returncode:
        output = useful_part(f"{done.stdout}\n{done.stderr}".strip().splitlines())
        if DISK_FULL.search(output):
            raise disk.full(git.path)
        raise Refused(output or "A hook refused the commit and printed nothing.")
