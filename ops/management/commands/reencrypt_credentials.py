"""`manage.py reencrypt_credentials`: finish a rotation of SECRET_KEY."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError

from publishing.actions import reencrypt_credentials
from publishing.destinations.credentials import UnreadableCredentialsError


class Command(BaseCommand):
    help = "Encrypts every destination's credentials with the current SECRET_KEY."

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            destination_count = reencrypt_credentials()
        except UnreadableCredentialsError as error:
            raise CommandError(f"Nothing was changed. {error}") from None
        self.stdout.write(
            f"Destinations re-encrypted: {destination_count}. None needs an earlier key now."
        )
