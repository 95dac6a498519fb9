from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class PublishingConfig(AppConfig):
    """Registers the notification kinds and loads the destination adapters at startup."""

    name = "publishing"
    verbose_name = _("Publishing")

    def ready(self) -> None:
        from notifications.services import register_kinds

        # These modules define reason codes, which every process must be able to format.
        from publishing.delivery import pauses, queue, recovery, results  # noqa: F401
        from publishing.destinations import get_adapter_classes
        from publishing.kinds import EDITORIAL_KINDS

        register_kinds(*EDITORIAL_KINDS)
        get_adapter_classes()  # Imports the adapters, which define their reasons.
