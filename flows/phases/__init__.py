"""The phases of a run: each takes its jobs' outcomes and starts the jobs that follow."""
