from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class CrmIngestConfig(AppConfig):
    name = "crm_ingest"
    verbose_name = _("CRM events")

    def ready(self) -> None:
        from crm_ingest import reasons  # noqa: F401  # Registers the reason codes.
        from crm_ingest.kinds import CRM_KINDS
        from notifications.services import register_kinds

        register_kinds(*CRM_KINDS)
