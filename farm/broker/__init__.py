"""Everything that knows Celery or a Redis key. Redis holds nothing that cannot be made again."""
