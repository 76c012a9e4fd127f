"""`farm doctor`: what keeps a host from tuning or from joining a farm, and how to mend it."""
