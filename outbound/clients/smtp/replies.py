"""Classifies SMTP error replies and transport errors as outcomes."""

import re
import ssl
from enum import Enum, auto

from aiosmtplib import SMTPException
from django.utils.translation import gettext_lazy as _

from config.common.reasons import define_reason
from outbound.outcome import Fault, Outcome, Result

LOGIN_REQUIRED = define_reason(
    "smtp.login_required", _("The mail server wants a correct login over a secure connection.")
)
SENDER_BLOCKED = define_reason(
    "smtp.sender_blocked", _("The mail server does not let us send: check its settings and ours.")
)
NO_SUCH_MAILBOX = define_reason("smtp.no_such_mailbox", _("There is no such mailbox."))
UNAVAILABLE = define_reason("smtp.unavailable", _("The mail server is not taking mail now."))
DEFERRED = define_reason("smtp.deferred", _("The mail server asked us to try later."))
REFUSED = define_reason("smtp.refused", _("The mail server refused the message."))
UNCONFIRMED = define_reason(
    "smtp.unconfirmed", _("The mail server was given the message and did not confirm it.")
)
CONNECTION_LOST = define_reason(
    "smtp.connection_lost", _("The mail server stopped answering before it had the message.")
)
TLS_FAILED = define_reason(
    "smtp.tls_failed", _("A secure connection to the mail server could not be made.")
)
LOGIN_UNSUPPORTED = define_reason(
    "smtp.login_unsupported", _("The mail server offers no way to log in that we know.")
)
UNREACHABLE = define_reason("smtp.unreachable", _("The mail server could not be reached."))

BAD_MAILBOX_STATUS = "5.1.1"
SERVICE_CLOSING_CODE = 421
AUTHENTICATION_REQUIRED_CODE = 530
# Servers defer rejecting the client or the sender until RCPT, and use no standard code for it.
CLIENT_REJECTED_PATTERN = re.compile(
    r"relay(ing)?( access)?( is)? (denied|not|prohibited|disallowed)|(to|not|n't|no|cannot) relay"
    r"|rcpthosts|(sender address|client host|helo command) rejected|sender verify failed"
    r"|auth(entication)?( is)? required|not authenticated",
    re.IGNORECASE,
)


class Stage(Enum):
    """The step of the SMTP session whose reply the client is waiting for."""

    GREETING = auto()
    TLS = auto()
    LOGIN = auto()
    SENDER = auto()
    RECIPIENT = auto()
    DATA = auto()
    FINAL_DOT = auto()


# A failure in these stages concerns one message. In the others it concerns every message.
MESSAGE_STAGES = frozenset({Stage.RECIPIENT, Stage.DATA, Stage.FINAL_DOT})


def classify_smtp_reply(stage: Stage, code: int, text: str) -> Outcome:
    """Return the outcome of a 4xx or 5xx reply with `code` and `text`, received in `stage`."""
    is_permanent, is_message_stage = code >= 500, stage in MESSAGE_STAGES
    # Postfix defers a denied relay with 454, but it also words greylisting as a rejected client.
    # So a 4xx counts only if it mentions relaying.
    is_client_rejected = (
        stage is Stage.RECIPIENT
        and (is_permanent or "relay" in text.lower())
        and CLIENT_REJECTED_PATTERN.search(text)
    )
    fault: Fault | None
    if is_permanent and (stage is Stage.LOGIN or code == AUTHENTICATION_REQUIRED_CODE):
        result, fault, reason = Result.NOT_SENT, Fault.CREDENTIALS, LOGIN_REQUIRED
    elif (is_permanent and not is_message_stage) or is_client_rejected:
        result, fault, reason = Result.NOT_SENT, Fault.CREDENTIALS, SENDER_BLOCKED
    elif is_permanent and text.split()[:1] == [BAD_MAILBOX_STATUS]:
        result, fault, reason = Result.REFUSED, Fault.ADDRESS, NO_SUCH_MAILBOX
    elif code == SERVICE_CLOSING_CODE or not is_message_stage:
        result, fault, reason = Result.NOT_SENT, Fault.UNREACHABLE, UNAVAILABLE
    elif is_permanent:
        result, fault, reason = Result.REFUSED, None, REFUSED
    else:
        result, fault, reason = Result.NOT_SENT, None, DEFERRED
    reply = f"{code} {text}"
    return Outcome(result=result, fault=fault, reason=reason, message=reply, reply=reply)


def classify_transport_error(stage: Stage, error: OSError | SMTPException) -> Outcome:
    """Return the outcome of a missing or malformed reply in `stage`.

    It is UNKNOWN only after the final dot, because a server cannot deliver a message before that.
    """
    if stage is Stage.FINAL_DOT:
        return Outcome(result=Result.UNKNOWN, reason=UNCONFIRMED)
    if stage in MESSAGE_STAGES:
        return Outcome(result=Result.NOT_SENT, reason=CONNECTION_LOST)
    cause = error.__cause__ or error
    if isinstance(cause, ssl.SSLError) or stage is Stage.TLS:
        return Outcome(
            result=Result.NOT_SENT, reason=TLS_FAILED, fault=Fault.UNREACHABLE, message=str(cause)
        )
    if stage is Stage.LOGIN and not isinstance(cause, OSError):
        return Outcome(result=Result.NOT_SENT, reason=LOGIN_UNSUPPORTED, fault=Fault.CREDENTIALS)
    return Outcome(result=Result.NOT_SENT, reason=UNREACHABLE, fault=Fault.UNREACHABLE)
