"""A MIME writer for multipart text and HTML emails, with address and header encoding.

The standard `email` package takes longer to serialize a message than a server takes to accept it.
"""

import re
from base64 import b64encode
from collections.abc import Mapping
from email.headerregistry import Address
from email.utils import formatdate, quote, unquote

import idna

# Base64 never contains `=_`, so no content can be mistaken for the boundary.
BOUNDARY = "=_vestnik"
# An encoded word of 39 bytes fits a 76-character line after `Subject: `. The lookahead avoids
# splitting a UTF-8 sequence.
_ENCODED_WORD_CHUNK = re.compile(rb".{1,39}(?![\x80-\xbf])", re.DOTALL)
_BASE64_LINE = re.compile(r".{1,76}", re.DOTALL)
_CONTROLS_AND_SPACES = re.compile(r"[\x00-\x20\x7f-\x9f\u2028\u2029]+")
_ATOM = r'[^\x00-\x20\x7f-\xa0\ud800-\udfff()<>\[\]:;@\\,."]+'
_ADDRESS = re.compile(
    rf'({_ATOM}(?:\.{_ATOM})*|"(?:[ !#-\[\]-~]|\\[ -~])+")@({_ATOM}(?:\.{_ATOM})*)'
)
MAX_ADDRESS_LENGTH = 254
MAX_NAME_LENGTH = 120


def encode_envelope_address(address: str) -> str:
    """Return `address` with its domain IDNA-encoded. Raise ValueError unless it is one address."""
    if len(address) > MAX_ADDRESS_LENGTH or not (match := _ADDRESS.fullmatch(address)):
        raise ValueError("expected an address such as news@example.com")
    local_part, domain = match.groups()
    try:
        return address if domain.isascii() else f"{local_part}@{encode_domain(domain)}"
    except idna.IDNAError:
        raise ValueError("the address's domain is not a valid name") from None


def parse_mailbox(text: str) -> tuple[str, str]:
    """Return the name and envelope address in `Name <address>`. The name need not be quoted."""
    match = re.fullmatch(r"(.*)<(.*)>", text)
    name, address = match.groups() if match else ("", text)
    return unquote(name.strip()), encode_envelope_address(address.strip())


def format_ascii_address(text: str) -> str:
    """Return the mailbox `text` formatted for Django's own mail, which lacks SMTPUTF8 support."""
    name, address = parse_mailbox(text)
    if not address.isascii():
        raise ValueError("expected only Latin letters before the @")
    if "=?" in address:
        raise ValueError("expected an address without =?, which begins an encoded word")
    return str(Address(_collapse_whitespace(name)[:MAX_NAME_LENGTH], addr_spec=address))


def encode_domain(domain: str) -> str:
    """Return the ASCII form of `domain` by IDNA 2008, or raise IDNAError."""
    # The standard library's codec would send mail for straße.de to strasse.de.
    return idna.encode(domain, uts46=True).decode()


def encode_mailbox_header(name: str, address: str) -> str:
    """Return a From or To header value for `name` and the envelope address `address`."""
    name = _collapse_whitespace(name)[:MAX_NAME_LENGTH]
    if not name:
        return address
    # One encoded word, however long: some parsers insert a space wherever a name was split.
    phrase = f'"{quote(name)}"' if _is_plain_header_text(name) else _encode_word(name.encode())
    return f"{phrase} <{address}>"


def encode_text_header(text: str) -> str:
    """Return `text` as a header value, in folded RFC 2047 encoded words if it needs them."""
    text = _collapse_whitespace(text)
    if _is_plain_header_text(text):
        return text
    return "\r\n ".join(map(_encode_word, _ENCODED_WORD_CHUNK.findall(text.encode())))


def compose_message(headers: Mapping[str, str], *, text: str, html: str) -> bytes:
    """Return a multipart/alternative message with the parts `text` and `html`.

    The values of `headers` must already be encoded. No line of the result starts with a dot, so
    it needs no dot-stuffing.
    """
    lines = [
        *(f"{name}: {value}" for name, value in headers.items()),
        f"Date: {formatdate(usegmt=True)}",
        "MIME-Version: 1.0",
        f'Content-Type: multipart/alternative; boundary="{BOUNDARY}"',
        "",
        *_encode_part("text/plain", text),
        *_encode_part("text/html", html),
        f"--{BOUNDARY}--\r\n",
    ]
    return "\r\n".join(lines).encode()


def _collapse_whitespace(text: str) -> str:
    return _CONTROLS_AND_SPACES.sub(" ", text).strip()


def _is_plain_header_text(text: str) -> bool:
    return text.isascii() and "=?" not in text and len(text) < 70


def _encode_word(data: bytes) -> str:
    return f"=?utf-8?b?{b64encode(data).decode()}?="


def _encode_part(content_type: str, content: str) -> list[str]:
    canonical = content.replace("\r\n", "\n").replace("\n", "\r\n").encode()
    encoded = b64encode(canonical).decode()
    return [
        f"--{BOUNDARY}",
        f"Content-Type: {content_type}; charset=utf-8",
        "Content-Transfer-Encoding: base64",
        "",
        *_BASE64_LINE.findall(encoded),
        "",
    ]
