"""Turning jobs into programs ahead of the runner, with as few builds as will do."""
