"""Runs that are enqueued by URL, and the workers that clone them."""
