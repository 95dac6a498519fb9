"""Names that the product registers: commands, permissions, tasks, templates and literals."""

import ast
import json
import re

import pytest
from celery.app.utils import find_app
from django.apps import apps
from django.contrib.auth.models import Group, Permission
from django.core.management import BaseCommand, get_commands, load_command_class
from django.utils import translation
from django_celery_beat.models import PeriodicTask

APP_LABELS = ("crm_ingest", "notifications", "ops", "outbound", "publishing")
THIRD_PARTY_COMMANDS = {"axes_reset_username", "changepassword", "drf_create_token"}

# Documented names that only a Kafka broker, an outage or another server makes observable.
LITERALS = (
    *("assigned", "database-away", "database-back", "kafka-away", "kafka-back"),
    *("retry_in_seconds", "telegram-unheard", "no_length", "unavailable", "DEMO_DIR"),
)


def test_commands(run_python, assert_snapshot):
    common_options = {action.dest for action in BaseCommand().create_parser("", "")._actions}
    facts = []
    for name, app in get_commands().items():
        if name in THIRD_PARTY_COMMANDS:
            facts.append(name)
        elif app.partition(".")[0] in APP_LABELS:
            parser = load_command_class(app, name).create_parser("", name)
            facts.append(name)
            for action in parser._actions:
                if action.dest in common_options:
                    continue
                for flag in action.option_strings or ["POSITIONAL"]:
                    facts.append(f"{name} {flag} nargs={action.nargs} required={action.required}")
                    facts += (f"{name} {flag} {choice}" for choice in action.choices or ())
    # The demo parses its arguments before Django starts.
    usage = run_python("manage.py", "demo", "--help").stdout
    facts += (f"demo {flag}" for flag in re.findall(r"^ +(--[\w-]+)", usage, re.MULTILINE))
    assert_snapshot("commands", facts)


def test_permissions(db, assert_snapshot):
    def list_names(permissions):
        return map(".".join, permissions.values_list("content_type__app_label", "codename"))

    facts = list(list_names(Permission.objects.filter(content_type__app_label__in=APP_LABELS)))
    for group in Group.objects.all():
        facts += (f"{group.name}: {name}" for name in list_names(group.permissions))
    assert_snapshot("permissions", facts)


def test_celery_tasks(db, assert_snapshot):
    app = find_app("config")
    app.loader.import_default_modules()
    facts = [name for name in app.tasks if not name.startswith("celery.")]
    facts += (f"{name} scheduled" for name in PeriodicTask.objects.values_list("task", flat=True))
    assert_snapshot("celery_tasks", facts)


@pytest.fixture
def default_templates(db):
    return apps.get_model("notifications", "Template").objects.filter(status="active")


def test_default_templates(default_templates, assert_snapshot):
    facts = (
        f"{row['kind']} {row['locale']} {part} {json.dumps(row[part], ensure_ascii=False)}"
        for row in default_templates.values()
        for part in ("title", "in_app", "email", "sms", "telegram")
    )
    assert_snapshot("default_templates", facts)


def test_kinds(default_templates, admin_client, assert_snapshot):
    facts = []
    for template in default_templates.filter(locale="en"):
        for language in ("en", "ru"):
            with translation.override(language):
                facts.append(f"{template.kind} label {language} {template.get_kind_display()}")
        page = admin_client.get(f"/admin/notifications/template/{template.pk}/change/").text
        variables = re.findall(r"\{\{ (\w+) \}\}</button>", page)
        facts += (f"{template.kind} variable {name}" for name in variables)
    assert_snapshot("kinds", facts)


def test_prometheus_rules(project_root, assert_snapshot):
    rules = (project_root / "ops/deploy/prometheus-rules.yml").read_text("utf-8")
    assert_snapshot("prometheus_rules", re.findall(r"- alert: (\w+)", rules))


def test_literals(project_root):
    literals = set()
    for package in ("config", *APP_LABELS):
        for path in (project_root / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                match node:
                    case ast.Constant(str(text)) | ast.keyword(str(text)):
                        literals.add(text)
                    case ast.JoinedStr([ast.FormattedValue(), ast.Constant(suffix)]):
                        # As in f"{server}-away".
                        literals |= {f"database{suffix}", f"kafka{suffix}"}
    assert set(LITERALS) - literals == set()
