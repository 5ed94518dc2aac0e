"""The only callers of outside programs."""
