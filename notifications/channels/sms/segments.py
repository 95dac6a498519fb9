"""Counts the segments that an SMS is billed as."""

from dataclasses import dataclass
from enum import StrEnum

# The default alphabet of GSM 03.38, and the characters that need an escape prefix.
GSM_BASIC = frozenset(
    "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?"
    "¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà"
)
GSM_EXTENDED = frozenset("\f^{}\\[~]|€")


class Encoding(StrEnum):
    GSM_7 = "GSM-7"
    UCS_2 = "UCS-2"


# Code units in a single-segment SMS, and in each segment of a longer one, which has a header.
SEGMENT_CAPACITIES = {Encoding.GSM_7: (160, 153), Encoding.UCS_2: (70, 67)}


@dataclass(frozen=True)
class Segments:
    encoding: Encoding
    count: int


def count_segments(text: str) -> Segments:
    """Return the encoding that `text` needs, and the number of segments that it is split into."""
    if set(text) <= GSM_BASIC | GSM_EXTENDED:
        encoding, widths = Encoding.GSM_7, [2 if char in GSM_EXTENDED else 1 for char in text]
    else:
        encoding, widths = Encoding.UCS_2, [2 if ord(char) > 0xFFFF else 1 for char in text]
    single_capacity, multipart_capacity = SEGMENT_CAPACITIES[encoding]
    capacity = single_capacity if sum(widths) <= single_capacity else multipart_capacity
    segment_count = free_unit_count = 0
    for width in widths:
        # A character of two code units is never split between segments.
        if width > free_unit_count:
            segment_count, free_unit_count = segment_count + 1, capacity
        free_unit_count -= width
    return Segments(encoding, segment_count)
