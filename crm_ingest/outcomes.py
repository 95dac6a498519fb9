"""The possible results of processing a record. Logs, metrics and summaries use their `name`."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from config.common.text import sanitize_db_text
from crm_ingest.decoding.contacts import ContactChange
from crm_ingest.decoding.decoder import Event, recover_metadata
from crm_ingest.decoding.payload import InvalidPayload, Metadata
from crm_ingest.models import DeadLetter
from crm_ingest.sources.record import Record
from notifications.services import EnqueueResult, TemplateNotResolved, UpdateResult

MAX_REASON_LENGTH = 2000


@dataclass(slots=True)
class Processed:
    """A new event. Its receipt is stored, and so are its notifications, if it has any."""

    event: Event
    result: EnqueueResult

    @property
    def name(self) -> str:
        return "enqueued" if self.result.notifications else "no-recipients"


@dataclass(slots=True)
class Duplicate:
    """An event that has been processed before."""

    name: ClassVar = "skipped-duplicate"
    event: Event


@dataclass(slots=True)
class ContactApplied:
    """A contact update that was merged with the stored contact."""

    change: ContactChange
    result: UpdateResult

    @property
    def name(self) -> str:
        return f"contact-{self.result.value}"


@dataclass(slots=True)
class Failed:
    """A record that becomes a dead letter. `code`, `reason` and `cause` are as in `DeadLetter`."""

    name: ClassVar = "failed"
    record: Record
    metadata: Metadata | None
    code: str
    reason: str
    cause: str
    """Never contains the record's data, unlike the `reason` of an internal error."""
    stack: str = ""
    event: Event | None = None
    """Set if the record was decoded."""


type Outcome = Processed | Duplicate | ContactApplied | Failed
type DecodeResult = Event | ContactChange | Failed


def build_failure(record: Record, error: Exception, event: Event | None = None) -> Failed:
    """Return the outcome for `record`, whose processing raised `error`."""
    stack = ""
    if isinstance(error, InvalidPayload):
        code, reason, cause = DeadLetter.Code.INVALID_PAYLOAD, error.reason, error.cause
    elif isinstance(error, TemplateNotResolved):
        code, reason, cause = DeadLetter.Code.TEMPLATE_NOT_RESOLVED, error.reason, error.reason
    else:
        code = DeadLetter.Code.INTERNAL_ERROR
        frames = traceback.extract_tb(error.__traceback__)
        stack = "".join(frames.format())
        cause = f"{type(error).__name__} in {frames[-1].name} ({Path(frames[-1].filename).name})"
        # After the first line, PostgreSQL quotes the row. An operator may not see its address.
        reason = sanitize_db_text(f"{cause}: {error}".partition("\n")[0], MAX_REASON_LENGTH)
    return Failed(record, recover_metadata(record), code.value, reason, cause, stack, event)
