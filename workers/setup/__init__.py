"""A project's settings, and what `init` makes of it."""
