"""Formatters for the template variables that hold a CRM enum name, such as `GroupLeader`."""

import re
from collections.abc import Mapping
from typing import Any
from zoneinfo import ZoneInfo

from notifications.services import format_reference

RUSSIAN_NAMES = {
    # Roles.
    "accountant": "бухгалтер",
    "agent": "агент",
    "assistant": "ассистент",
    "broker": "брокер",
    "buyer": "покупатель",
    "client": "клиент",
    "co agent": "соагент",
    "curator": "куратор",
    "developer": "застройщик",
    "executor": "исполнитель",
    "group leader": "руководитель группы",
    "investor": "инвестор",
    "lawyer": "юрист",
    "manager": "менеджер",
    "member": "участник",
    "mortgage broker": "ипотечный брокер",
    "notary": "нотариус",
    "observer": "наблюдатель",
    "owner": "владелец",
    "participant": "участник",
    "partner": "партнёр",
    "responsible": "ответственный",
    "seller": "продавец",
    # Document statuses.
    "accepted": "принят",
    "approved": "одобрен",
    "archived": "в архиве",
    "cancelled": "отменён",
    "draft": "черновик",
    "expired": "просрочен",
    "in review": "на проверке",
    "pending": "ожидается",
    "rejected": "отклонён",
    "requested": "запрошен",
    "signed": "подписан",
    "submitted": "отправлен на проверку",
    "under review": "на проверке",
    "uploaded": "загружен",
    "verified": "проверен",
}
_PASCAL_CASE = re.compile(r"(?:[A-Z][a-z]+)+")
_WORD_START = re.compile(r"(?<=.)(?=[A-Z])")


def format_enum_name(name: str, locale: str, zone: ZoneInfo) -> str:
    """Return `name` in `locale`. A name without a translation is only split into words."""
    label = split_pascal_case(name)
    return RUSSIAN_NAMES.get(label.lower(), label) if locale == "ru" else label


def format_status(value: Mapping[str, Any], locale: str, zone: ZoneInfo) -> str:
    """Return the name of the document status `value` in `locale`."""
    return format_enum_name(format_reference(value, locale, zone), locale, zone)


def format_stage(value: Mapping[str, Any], locale: str, zone: ZoneInfo) -> str:
    """Return the name of the deal stage `value`, untranslated: each tenant names its own stages."""
    return split_pascal_case(format_reference(value, locale, zone))


def split_pascal_case(name: str) -> str:
    """Return `GroupLeader` as `Group leader`. A `name` that is not in PascalCase is unchanged."""
    return _WORD_START.sub(" ", name).capitalize() if _PASCAL_CASE.fullmatch(name) else name
