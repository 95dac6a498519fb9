"""Each provider's rate limit and circuit breaker. All dispatchers share them through one row."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import structlog
from django.contrib.auth.models import User
from django.db import DEFAULT_DB_ALIAS, transaction
from django.db.models.functions import Now

from config.common.db import execute_prepared
from config.common.errors import require_permission
from config.common.reasons import format_reason_in_english
from notifications.delivery.transitions import PROVIDER_FAULTS
from notifications.models import Provider
from outbound.backoff import Backoff
from outbound.circuit_breaker import CircuitBreaker
from outbound.outcome import Outcome
from outbound.worker.pubsub import notify_workers

log = structlog.get_logger(__name__)

PROBE_BACKOFF = Backoff(initial_delay=2, max_delay=60)
CIRCUIT_BREAKER = CircuitBreaker(tripping_faults=PROVIDER_FAULTS, max_unknown_count=5)
MAX_RETRY_AFTER_SECONDS = 60
BURSTS_PER_SECOND = 10

_COLUMNS = [field.attname for field in Provider._meta.concrete_fields]
_LOCK_PROVIDER = f"""
SELECT {", ".join(_COLUMNS)} FROM notifications_provider WHERE channel = %s FOR UPDATE
"""


class SendQuota(NamedTuple):
    message_count: int
    next_poll_seconds: float | None = None
    """Seconds until the rate limit allows more, if it reduced `message_count`."""


def acquire_send_quota(
    channel: str, requested_count: int, *, rate: int, now: datetime
) -> SendQuota:
    """Reserve up to `requested_count` sends on `channel`, at `rate` messages per second.

    A paused provider is allowed one message at a time, as a probe.
    """
    provider = _lock_provider(channel)
    if provider.probe_at:
        if provider.probe_at > now:
            return SendQuota(0)
        provider.probe_at = now + timedelta(seconds=PROBE_BACKOFF.max_delay)
        provider.save()
        return SendQuota(1)
    if provider.spent_until and provider.spent_until > now:
        return SendQuota(0, (provider.spent_until - now).total_seconds())
    if not rate:
        return SendQuota(requested_count)
    count = min(requested_count, max(1, rate // BURSTS_PER_SECOND))
    provider.spent_until = now + timedelta(seconds=count / rate)
    provider.save()
    return SendQuota(count, count / rate if count < requested_count else None)


def update_circuit_breaker(channel: str, outcomes: Sequence[Outcome], now: datetime) -> None:
    """Pause or resume `channel` according to `outcomes`, and apply their longest `retry_after`."""
    provider = _lock_provider(channel)
    previous_state = vars(provider).copy()
    provider.failures, tripped_by = CIRCUIT_BREAKER.evaluate_outcomes(
        outcomes, failure_count=provider.failures, is_open=bool(provider.paused_at)
    )
    if tripped_by:
        if not provider.paused_at:
            provider.paused_at = now
            reason = format_reason_in_english(tripped_by.reason)
            log.warning("channel-paused", channel=channel, reason=reason)
        provider.probe_at = now + timedelta(seconds=PROBE_BACKOFF.get_delay(provider.failures))
        provider.reason, provider.reply = tripped_by.reason, tripped_by.reply
    elif not provider.failures:
        if provider.paused_at:
            log.info("channel-resumed", channel=channel)
            notify_workers(channel)
        provider.paused_at = provider.probe_at = None
        provider.reason = provider.reply = ""
    if retry_after := max(outcome.retry_after or 0 for outcome in outcomes):
        provider.spent_until = now + timedelta(seconds=min(retry_after, MAX_RETRY_AFTER_SECONDS))
    if vars(provider) != previous_state:
        provider.save()


@transaction.atomic
def request_probe(user: User, channel: str) -> None:
    """Make the next probe of `channel` due now, if the channel is paused."""
    require_permission(user, "notifications.change_provider")
    Provider.objects.filter(channel=channel, probe_at__isnull=False).update(probe_at=Now())
    notify_workers(channel)


def _lock_provider(channel: str) -> Provider:
    """Lock and return the row of `channel`, creating it on first use."""
    if rows := execute_prepared(_LOCK_PROVIDER, channel):
        return Provider.from_db(DEFAULT_DB_ALIAS, _COLUMNS, rows[0])
    Provider.objects.get_or_create(channel=channel)
    return _lock_provider(channel)
