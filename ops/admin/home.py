"""The panels of the admin's home page, which list the work that is pending for a user."""

from collections.abc import Callable

from django.contrib.auth.models import User
from django.urls import reverse
from django.utils.translation import gettext as _

from config.common.admin import CappedCount, Panel, PanelRow, build_panel
from config.common.reasons import format_reason
from notifications.models import Undelivered
from ops.accounts.roles import OPERATOR_PERMISSION
from ops.models import Incident
from ops.monitoring.alert_rules import get_active_alerts
from publishing.admin import panels as publishing


def build_home_panels(user: User) -> list[Panel]:
    """Return the non-empty panels that `user` has permission to see, most urgent first."""
    panels = (build(user) for permission, build in PANEL_BUILDERS if user.has_perm(permission))
    return [panel for panel in panels if panel.rows]


def build_alerts_panel(user: User) -> Panel:
    """Return a panel of the active alerts.

    The rules are evaluated on each request, so the panel is correct even while Celery is down.
    """
    opened_at = {
        (incident.alert, incident.subject): incident.opened_at
        for incident in Incident.objects.filter(is_open=True)
    }
    rows = [
        PanelRow(rule.title, reverse(rule.url_name), detail, opened_at.get((rule.name, subject)))
        for rule, detail, subject in get_active_alerts()
    ]
    return Panel(title=_("Alerts"), rows=rows, severity="danger", count=CappedCount(len(rows)))


def build_undelivered_panel(user: User) -> Panel:
    """Return a panel of the failed and unknown notifications, newest first."""
    return build_panel(
        Undelivered.objects.order_by("-pk"),
        lambda notification: PanelRow(
            f"{notification.get_kind_display()} · {notification.get_channel_display()}",
            reverse("admin:notifications_undelivered_change", args=[notification.pk]),
            f"{notification.get_status_display()}. {format_reason(notification.reason)}",
            notification.finished_at,
        ),
        title=_("Failed and unknown notifications"),
        severity="warning",
        all_url=reverse("admin:notifications_undelivered_changelist"),
    )


# (required permission, builder), in display order.
PANEL_BUILDERS: list[tuple[str, Callable[[User], Panel]]] = [
    (OPERATOR_PERMISSION, build_alerts_panel),
    ("publishing.view_article", publishing.build_unknown_panel),
    ("publishing.retry_publication", publishing.build_escalations_panel),
    ("publishing.view_article", publishing.build_rejected_panel),
    ("publishing.view_destination", publishing.build_paused_panel),
    ("notifications.view_notification", build_undelivered_panel),
    ("publishing.approve_article", publishing.build_review_panel),
    ("publishing.view_article", publishing.build_scheduled_panel),
    ("publishing.change_article", publishing.build_drafts_panel),
    ("publishing.add_destination", publishing.build_setup_panel),
]
