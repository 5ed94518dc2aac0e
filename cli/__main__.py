"""`python -m planloop.cli`."""

from .main import main

main()
