"""The only code that touches pyopencl. It runs in child processes, as drivers crash and hang."""
