"""The address, credentials and encryption of an SMTP server, parsed from a URL."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Self
from urllib.parse import unquote, urlsplit

from outbound.hosts import is_loopback

DEFAULT_PORTS = {"smtp": 25, "smtp+tls": 587, "smtps": 465, "smtp+ssl": 465}


class Encryption(Enum):
    NONE = auto()
    IF_OFFERED = auto()  # STARTTLS if the server supports it.
    STARTTLS = auto()
    IMPLICIT = auto()  # TLS from the first byte.


@dataclass(frozen=True)
class SmtpServer:
    host: str
    port: int
    encryption: Encryption
    username: str = ""
    password: str = field(default="", repr=False)

    @classmethod
    def from_url(cls, url: str) -> Self:
        """Parse `url`, or raise ValueError. A login to a remote host always requires TLS."""
        parts = urlsplit(url)
        if parts.path.strip("/") or parts.query or parts.fragment:
            raise ValueError("expected nothing after the port; percent-encode the password")
        if bool(parts.username) != bool(parts.password):
            raise ValueError("a login needs both a user name and a password")
        host, port = parts.hostname or "", parts.port or DEFAULT_PORTS[parts.scheme]
        if parts.scheme in ("smtps", "smtp+ssl") or port == DEFAULT_PORTS["smtps"]:
            encryption = Encryption.IMPLICIT
        elif parts.scheme == "smtp+tls":
            encryption = Encryption.STARTTLS
        elif is_loopback(host):
            encryption = Encryption.NONE
        else:
            encryption = Encryption.STARTTLS if parts.username else Encryption.IF_OFFERED
        username, password = unquote(parts.username or ""), unquote(parts.password or "")
        return cls(host, port, encryption, username, password)
