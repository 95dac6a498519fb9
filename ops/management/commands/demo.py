from typing import Any

from django.core.management.base import BaseCommand, CommandError


class Command(BaseCommand):
    """Lists `demo` in `manage.py help`. `config.cli` runs the demo, before Django is set up."""

    help = "Runs everything on private servers, and plays a short story."

    def handle(self, *args: Any, **options: Any) -> None:
        raise CommandError("Start the demo with `manage.py demo` or `vestnik demo`.")
