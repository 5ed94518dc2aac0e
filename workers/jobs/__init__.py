"""One handler for each kind of job: job in, outcome out."""
