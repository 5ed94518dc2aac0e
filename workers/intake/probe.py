"""Running a short shell command to learn whether it succeeds."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

KEPT_BYTES = 4000


class Answer(NamedTuple):
    code: int | None
    """None when time ran out."""
    output: str
    """The end of what it printed."""


def probe(command: str, cwd: Path, env: Mapping[str, str], seconds: float) -> Answer:
    # A file, not a pipe: a child that is left in the background would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        shell = subprocess.Popen(
            ["/bin/sh", "-c", command],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            code = shell.wait(seconds)
        except subprocess.TimeoutExpired:
            code = None
        finally:
            if shell.returncode is None:
                os.killpg(shell.pid, signal.SIGKILL)
                shell.wait()
        output.seek(max(output.tell() - KEPT_BYTES, 0))
        return Answer(code, output.read(KEPT_BYTES).decode(errors="replace").strip())
