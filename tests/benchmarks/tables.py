"""What a benchmark takes and prints: its sizes, the hardware, and a Markdown table."""

import argparse
import os
import platform
import re
import subprocess
import sys
from itertools import chain
from pathlib import Path

import psutil

MB = 1_000_000


def sizes(description, **options):
    """Parse the command line. Each option is given as (default, default under --quick)."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="small sizes, as a trial")
    for name, (full, quick) in options.items():
        many = isinstance(full, list)
        parser.add_argument(
            f"--{name}",
            type=type(full[0] if many else full),
            nargs="+" if many else None,
            default=quick if "--quick" in sys.argv else full,
            help="default: %(default)s",
        )
    return parser.parse_args()


def hardware():
    cpus = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpus.read_text()) if cpus.exists() else None
    git = subprocess.check_output(["git", "--version"], text=True).split()[2]
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB; {platform.system()}, "
        f"Python {platform.python_version()}, git {git}; load {os.getloadavg()[0]:.1f}."
    )


def table(head, rows):
    """Each row is printed as soon as it is there."""
    for row in chain([head, ["---"] * len(head)], rows):
        print("| " + " | ".join(map(str, row)) + " |")


def judged(value, most, form="{:.2f}"):
    """A figure with its target, and whether that is met."""
    verdict = "met" if value <= most else "**missed**"
    return f"{form.format(value)} (≤ {most:g}: {verdict})"


def ms(seconds):
    return f"{seconds * 1000:,.1f}"
