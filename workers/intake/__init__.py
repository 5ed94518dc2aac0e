"""From a command line to an enqueued run: what is read, chosen and tested first."""
