"""The outcome of a send, which every destination and channel adapter returns."""

from dataclasses import dataclass
from enum import StrEnum

from config.common.text import sanitize_db_text

MAX_MESSAGE_LENGTH = 500
MAX_REPLY_LENGTH = 4000


class Result(StrEnum):
    """Whether a send took effect."""

    ACCEPTED = "accepted"
    REFUSED = "refused"  # A permanent rejection: retrying the same send would not help.
    NOT_SENT = "not_sent"  # It provably had no effect, so it is safe to retry.
    UNKNOWN = "unknown"  # It may have taken effect.


class Fault(StrEnum):
    """What a failure implies for other sends."""

    UNREACHABLE = "unreachable"  # The service is down.
    CREDENTIALS = "credentials"  # The service rejects every request from this client.
    ADDRESS = "address"  # This recipient's address is permanently invalid.
    PRIVATE_ADDRESS = "private_address"  # OUTBOUND_PRIVATE_HOSTS does not allow the service.


@dataclass(kw_only=True, slots=True)
class Outcome:
    """The result of one send, with the evidence for it."""

    result: Result
    reason: str = ""
    """A reason code (see `config.common.reasons`), or an English sentence."""
    message: str = ""
    """The service's error message, short enough to show beside the reason."""
    reply: str = ""
    """The raw response, as evidence."""
    fault: Fault | None = None
    retry_after: float | None = None
    """The minimum delay before a retry, in seconds, if the service asked for one."""
    remote_id: str = ""
    remote_url: str = ""

    def __post_init__(self) -> None:
        # The outcome must be storable, whatever the service returned.
        self.message = sanitize_db_text(self.message, MAX_MESSAGE_LENGTH)
        self.reply = sanitize_db_text(self.reply, MAX_REPLY_LENGTH)
        self.remote_id = sanitize_db_text(self.remote_id, 200)
        self.remote_url = sanitize_db_text(self.remote_url, 2000)
