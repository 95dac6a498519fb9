"""`manage.py doctor`: print the results of `ops.monitoring.doctor`, and fail if a check fails."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import translation

from ops.monitoring.doctor import CheckStatus, run_checks


class Command(BaseCommand):
    help = "Checks the installation, and says how to fix what is wrong. It changes nothing."
    requires_system_checks = ()

    @translation.override("en")
    def handle(self, *args: Any, **options: Any) -> None:
        styles = {
            CheckStatus.OK: self.style.SUCCESS,
            CheckStatus.NOTE: self.style.WARNING,
            CheckStatus.FAIL: self.style.ERROR,
        }
        failure_count = 0
        for name, result in run_checks():
            failure_count += result.status is CheckStatus.FAIL
            label = styles[result.status](f"{result.status:4}")
            self.stdout.write(f"{label}  {name:12}  {result.message}")
            if result.fix:
                self.stdout.write(f"{'':20}-> {result.fix}")
        if failure_count:
            raise CommandError(f"Checks that failed: {failure_count}.")
