from django.apps import AppConfig
from django.conf import settings
from django.db.models.signals import post_migrate, post_save
from django.utils.translation import gettext_lazy as _


class NotificationsConfig(AppConfig):
    name = "notifications"
    verbose_name = _("Notifications")

    def ready(self) -> None:
        from notifications.contacts.staff import sync_staff_contact
        from notifications.templating.defaults import install_default_templates

        post_migrate.connect(install_default_templates, sender=self)
        post_save.connect(sync_staff_contact, sender=settings.AUTH_USER_MODEL)
