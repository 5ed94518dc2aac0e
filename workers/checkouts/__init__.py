"""A run's checkout: its branch, commits, worktrees, plan file, and whose each change is."""
