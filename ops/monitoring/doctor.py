"""The checks of `manage.py doctor`. They connect to each server, but send and publish nothing."""

import asyncio
import smtplib
import ssl
from collections.abc import Callable, Iterator
from contextlib import closing
from enum import StrEnum
from typing import NamedTuple

from django import db
from django.conf import settings
from django.contrib.auth.models import User
from django.core import mail
from django.template.defaultfilters import filesizeformat
from kafka import KafkaConsumer
from kafka.errors import KafkaError

from config.common.db import execute_prepared
from config.common.reasons import format_reason
from crm_ingest.topics import get_topic_names
from notifications.models import Template
from notifications.services import DEFAULT_LOCALE, KINDS, LOCALES
from ops.accounts.roles import ROLES
from ops.monitoring.alerts import get_operator_addresses
from ops.monitoring.collectors import get_disks, get_expected_processes, get_silent_processes
from ops.monitoring.health import get_pending_migrations
from outbound.clients import kafka
from outbound.outcome import Result
from publishing.destinations.credentials import CREDENTIALS_UNREADABLE, UnreadableCredentialsError
from publishing.models import Destination

CONNECT_TIMEOUT_SECONDS = 5


class CheckStatus(StrEnum):
    """The status of a result. Each value is the label that the command prints."""

    OK = "ok"
    NOTE = "note"
    """A condition that may be intentional. It does not fail the command."""
    FAIL = "FAIL"


class CheckResult(NamedTuple):
    """One result of a check. Unless `status` is OK, `fix` says how to correct the problem."""

    status: CheckStatus
    message: str
    fix: str = ""


type Check = Callable[[], Iterator[CheckResult]]


def run_checks() -> Iterator[tuple[str, CheckResult]]:
    """Run the checks, and yield each result with the name of its check.

    If the database check fails, the checks that query tables are skipped.
    """
    database_results = list(run_check("Database", check_database))
    yield from database_results
    checks: dict[str, Check] = {"Kafka": check_kafka, "Email": check_smtp, "Disk": check_disks}
    if all(result.status is not CheckStatus.FAIL for _, result in database_results):
        checks |= {
            "Templates": check_templates,
            "Destinations": check_destinations,
            "Processes": check_processes,
            "People": check_staff,
        }
    for name, check in checks.items():
        yield from run_check(name, check)


def run_check(name: str, check: Check) -> Iterator[tuple[str, CheckResult]]:
    """Yield each result of `check` with `name`. A database error becomes a failed result."""
    try:
        yield from ((name, result) for result in check())
    except db.Error as error:
        fix = "Check that PostgreSQL is running, and the host, login and name in DATABASE_URL."
        yield name, CheckResult(CheckStatus.FAIL, str(error).splitlines()[0], fix)


def check_database() -> Iterator[CheckResult]:
    """Check the connection to PostgreSQL, its locale, `fsync` and the migrations."""
    [(version, fsync)] = execute_prepared(
        "SELECT current_setting('server_version'), current_setting('fsync')"
    )
    [(can_casefold_cyrillic,)] = execute_prepared("SELECT %s ILIKE %s", "Я", "я")
    yield CheckResult(CheckStatus.OK, f"PostgreSQL {version} answers.")
    if not can_casefold_cyrillic:
        fix = "Create the database with ENCODING 'UTF8' LOCALE 'C.UTF-8' TEMPLATE template0."
        yield CheckResult(CheckStatus.FAIL, "Its locale cannot search Russian text.", fix)
    if fsync != "on":
        message = "fsync is off, so a power cut can lose or repeat sends."
        yield CheckResult(CheckStatus.NOTE, message, "Turn fsync on.")
    if pending_migrations := get_pending_migrations():
        message = f"Migrations not applied: {len(pending_migrations)}."
        yield CheckResult(CheckStatus.FAIL, message, "Run: vestnik migrate")
    else:
        yield CheckResult(CheckStatus.OK, "Every migration is applied.")


def check_kafka() -> Iterator[CheckResult]:
    """Check that the broker is reachable, and lists every topic that is consumed or produced."""
    if not kafka.is_configured():
        message = "Not set up, so no CRM events are read."
        yield CheckResult(CheckStatus.NOTE, message, "Set KAFKA_BOOTSTRAP_SERVERS.")
        return
    try:
        consumer = KafkaConsumer(
            **kafka.get_client_options(),
            allow_auto_create_topics=False,
            bootstrap_timeout_ms=CONNECT_TIMEOUT_SECONDS * 1000,
        )
        with closing(consumer):
            existing_topics = set(consumer.topics())
    except (KafkaError, OSError) as error:
        message = f"The broker cannot be used: {type(error).__name__}."
        fix = "Check KAFKA_BOOTSTRAP_SERVERS, the SASL and SSL settings, and the firewall."
        yield CheckResult(CheckStatus.FAIL, message, fix)
        return
    topics = [*get_topic_names(), settings.DISPATCHED_TOPIC, settings.CRM_DEAD_LETTER_TOPIC]
    if missing_topics := [topic for topic in topics if topic and topic not in existing_topics]:
        message = f"Topics that are missing or hidden: {', '.join(missing_topics)}."
        fix = "Create them, or grant Describe on them. Check CRM_TOPIC_PREFIX too."
        yield CheckResult(CheckStatus.FAIL, message, fix)
    else:
        yield CheckResult(CheckStatus.OK, "The broker answers, and has every topic.")


def check_smtp() -> Iterator[CheckResult]:
    """Check that the server in EMAIL_URL accepts a connection and the credentials."""
    if not settings.EMAIL_URL:
        message = "Not set up, so neither email nor alerts leave."
        yield CheckResult(CheckStatus.FAIL, message, "Set EMAIL_URL and EMAIL_FROM.")
        return
    try:
        with mail.get_connection(timeout=CONNECT_TIMEOUT_SECONDS):
            pass
    except smtplib.SMTPAuthenticationError:
        fix = "Correct it in EMAIL_URL, percent-encoded."
        yield CheckResult(CheckStatus.FAIL, "The server refuses the login.", fix)
    except (ssl.SSLError, smtplib.SMTPNotSupportedError) as error:
        message = f"A secure connection failed: {type(error).__name__}."
        fix = "Use smtps:// for port 465 and smtp+tls:// for 587, with the certificate's host name."
        yield CheckResult(CheckStatus.FAIL, message, fix)
    except OSError as error:
        message = f"The server cannot be reached: {type(error).__name__}."
        fix = "Check the host and port in EMAIL_URL. Many hosting firms block ports 25 and 465."
        yield CheckResult(CheckStatus.FAIL, message, fix)
    else:
        yield CheckResult(CheckStatus.OK, "The server answers.")


def check_disks() -> Iterator[CheckResult]:
    """Check that each disk has at least ALERT_DISK_FREE_PERCENT free."""
    for disk in get_disks():
        message = f"{disk.path} has {filesizeformat(disk.free_bytes)} free ({disk.free_percent}%)."
        if disk.is_low_on_space:
            fix = "Free or add space. See disk_filling in docs/operations/runbook.md."
            yield CheckResult(CheckStatus.FAIL, message, fix)
        else:
            yield CheckResult(CheckStatus.OK, message)


def check_templates() -> Iterator[CheckResult]:
    """Check that each kind has an active template in each locale.

    Only a gap in DEFAULT_LOCALE is a failure, because the other locales fall back to it.
    """
    active_templates = Template.objects.filter(status=Template.Status.ACTIVE)
    fix = "Activate a template for each in the admin."
    for locale in LOCALES:
        covered_kinds = active_templates.filter(locale=locale).values_list("kind", flat=True)
        missing_kinds = ", ".join(sorted(KINDS.keys() - set(covered_kinds)))
        if not missing_kinds:
            yield CheckResult(CheckStatus.OK, f"Every kind has an active template in {locale}.")
        elif locale == DEFAULT_LOCALE:
            message = f"None is active in {locale} for {missing_kinds}."
            yield CheckResult(CheckStatus.FAIL, message, fix)
        else:
            message = f"{DEFAULT_LOCALE} stands in for {locale} in {missing_kinds}."
            yield CheckResult(CheckStatus.NOTE, message, fix)


def check_destinations() -> Iterator[CheckResult]:
    """Check all active destinations concurrently."""
    destinations = list(Destination.objects.filter(is_active=True))
    if not destinations:
        message = "There are none, so nothing can be published."
        yield CheckResult(CheckStatus.NOTE, message, "Add one in the admin.")

    async def gather_results() -> list[CheckResult]:
        return await asyncio.gather(*map(check_destination, destinations))

    yield from asyncio.run(gather_results())


async def check_destination(destination: Destination) -> CheckResult:
    """Check that `destination` is reachable, accepts its credentials and is not paused."""
    admin_url = f"{settings.SITE_URL}/admin/publishing/destination/{destination.pk}/change/"
    try:
        outcome = await destination.adapter.check()
    except UnreadableCredentialsError:
        message = f"{destination}: {format_reason(CREDENTIALS_UNREADABLE)}"
        fix = f"Put the former key in SECRET_KEY_FALLBACKS, or enter them again at {admin_url}"
        return CheckResult(CheckStatus.FAIL, message, fix)
    if outcome.result is not Result.ACCEPTED:
        message = f"{destination}: {format_reason(outcome.reason)}"
        return CheckResult(CheckStatus.FAIL, message, f"Check its address and login at {admin_url}")
    if destination.pause:
        message = f"{destination} answers, but is paused."
        return CheckResult(CheckStatus.FAIL, message, f"Resume it at {admin_url}")
    return CheckResult(CheckStatus.OK, f"{destination} answers.")


def check_processes() -> Iterator[CheckResult]:
    """Check that each expected process type has a recent heartbeat."""
    silent_processes = get_silent_processes()
    for process in get_expected_processes():
        if process in silent_processes:
            message = f"{process.label} ({process.value}) has no heartbeat."
            fix = "Run: systemctl start vestnik.target, then read: journalctl -u 'vestnik-*'"
            yield CheckResult(CheckStatus.FAIL, message, fix)
        else:
            yield CheckResult(CheckStatus.OK, f"{process.label} is running.")


def check_staff() -> Iterator[CheckResult]:
    """Check that each role has an active member with an email address, and alerts a recipient."""
    reachable_staff = User.objects.filter(is_active=True, is_staff=True).exclude(email="")
    has_administrator = reachable_staff.filter(is_superuser=True).exists()
    fix = "Add an active staff account with an email address to that group."
    for role in ROLES:
        if reachable_staff.filter(groups__name=role).exists():
            yield CheckResult(CheckStatus.OK, f"{role}: someone can be reached.")
        elif has_administrator:
            message = f"{role}: only an administrator can be reached."
            yield CheckResult(CheckStatus.NOTE, message, fix)
        else:
            yield CheckResult(CheckStatus.FAIL, f"{role}: nobody can be reached.", fix)
    if not get_operator_addresses():
        fix = "Add an operator, or set ALERT_EMAILS."
        yield CheckResult(CheckStatus.FAIL, "Alerts are mailed to nobody.", fix)
