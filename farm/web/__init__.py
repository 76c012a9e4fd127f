"""The pages, the HTTP API and the offline report."""
