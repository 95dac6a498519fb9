"""Installs each kind's default templates after migrations."""

from dataclasses import asdict
from typing import Any

from django.apps import apps as installed_apps
from django.db import transaction

from notifications.kinds.registry import KINDS
from notifications.models import Template


@transaction.atomic
def install_default_templates(apps: Any = installed_apps, **kwargs: Any) -> None:
    """Create missing default templates, and replace active ones whose source has changed.

    A template that an operator wrote or archived is not changed or restored.
    """
    if "template" not in apps.all_models.get("notifications", {}):
        return  # The app was migrated back to zero.
    existing_keys = set(Template.objects.values_list("kind", "locale"))
    rows = Template.objects.filter(status=Template.Status.ACTIVE, shipped=True).select_for_update()
    active_defaults = {(template.kind, template.locale): template for template in rows}
    new_templates = []
    for kind in KINDS.values():
        for locale, source in kind.default_templates.items():
            current = active_defaults.get((kind.name, locale))
            if current and current.source != source:
                current.archive()
                current.save()
            elif (kind.name, locale) in existing_keys:
                continue
            template = Template(kind=kind.name, locale=locale, shipped=True, **asdict(source))
            template.activate()
            new_templates.append(template)
    Template.objects.bulk_create(new_templates)
