"""The configuration of this app, and the admin configuration that installs its site."""

from django.apps import AppConfig, apps
from django.contrib.admin import apps as admin_apps
from django.db.models.signals import post_migrate
from django.utils.translation import gettext_lazy as _


class OpsConfig(AppConfig):
    """Installs the default roles and periodic tasks after each `migrate`."""

    name = "ops"
    verbose_name = _("System")
    default = True

    def ready(self) -> None:
        from ops.accounts.roles import install_roles
        from ops.scheduling.schedules import install_schedules

        # post_migrate is sent once per app. Filtering by sender runs each receiver only once.
        sender = apps.get_app_config("django_celery_beat")
        post_migrate.connect(install_roles, sender=sender)
        post_migrate.connect(install_schedules, sender=sender)


class VestnikAdminConfig(admin_apps.AdminConfig):
    """Replaces `django.contrib.admin` in INSTALLED_APPS, to use `VestnikAdminSite`."""

    default = False
    default_site = "ops.admin.site.VestnikAdminSite"

    def ready(self) -> None:
        super().ready()
        # Autodiscovery imports only `ops.admin`, which cannot register models: see its docstring.
        import ops.accounts.admin
        import ops.admin.operations  # noqa: F401
