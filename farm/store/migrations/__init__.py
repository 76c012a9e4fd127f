"""Alembic's scripts. They run by themselves when an older store is opened."""
