"""Long lines on a terminal, and off it."""

import os
import termios
from contextlib import redirect_stdout

from planloop.cli.output import Output

LINK = "https://github.com/acme/widgets/pull/1"
NOTICE = f"Sessions may edit files in the checkout. See {LINK} for more."


def test_a_terminal_gets_a_notice_broken_between_words():
    screen, line = os.openpty()
    termios.tcsetwinsize(line, (24, 30))
    with os.fdopen(screen) as shown, os.fdopen(line, "w") as terminal, redirect_stdout(terminal):
        Output("start").notice(NOTICE)
        lines = [shown.readline().rstrip()]
        while not lines[-1].endswith("more."):
            lines.append(shown.readline().rstrip())

    assert lines == ["Sessions may edit files in the", "checkout. See", LINK, "for more."]


def test_a_pipe_gets_it_on_one_line(capsys):
    Output("start").notice(NOTICE)

    assert capsys.readouterr().out == f"{NOTICE}\n"
