"""What a run is and what it does next. No process, Redis, file or clock."""
