"""The Markdown templates that sessions are handed."""
