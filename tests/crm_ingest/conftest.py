from datetime import timedelta

import pytest
from django.utils import timezone

from crm_ingest.models import DeadLetter
from tests.support.crm_events import (
    build_members,
    build_payment_record,
    build_record,
    ingest_batch,
    set_template_status,
)


@pytest.fixture
def dead_letters(db):
    """Return three 10-day-old events whose template is active again, and one invalid event."""
    set_template_status("DealCreated", "archived")
    created_at = (timezone.now() - timedelta(days=10)).isoformat()
    ingest_batch(
        *(
            build_record(Members=build_members(number), CreatedAt=created_at)
            for number in (1, 2, 3)
        ),
        build_payment_record(Amount=None),
    )
    set_template_status("DealCreated", "active")
    return list(DeadLetter.objects.order_by("pk"))
