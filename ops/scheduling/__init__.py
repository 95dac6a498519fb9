"""The default schedule of `ops.tasks`, and the Celery beat scheduler that runs it."""
