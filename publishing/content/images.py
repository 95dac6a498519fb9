"""Validation of uploaded images. Their pixels are re-encoded, which strips the metadata."""

import json
import subprocess
import sys
from dataclasses import dataclass
from threading import Lock
from typing import IO

from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from publishing.content import image_encoder

MAX_IMAGE_BYTES = 10 * 1024 * 1024
TIMEOUT_SECONDS = 30
# -P keeps the script's directory, which has an html.py, out of the module search path.
ENCODER_COMMAND = (sys.executable, "-P", "-W", "ignore", image_encoder.__file__)

ERROR_MESSAGES = {
    "invalid": _("The file is not a whole JPEG, PNG, WebP, GIF, HEIC or AVIF image."),
    "too_many_pixels": _(
        "The image has more than %(limit)s megapixels, which is the limit for %(format)s. "
        "Scale it down, and upload it again."
    ),
    "animation_too_large": _(
        "An animation may have up to %(frames)s frames, %(frame_limit)s megapixels in a frame "
        "and %(total_limit)s megapixels in all."
    ),
    "undecodable": _(
        "The image is damaged, or needs more than %(megabytes)s MB of memory to process. "
        "Scale it down, and upload it again."
    ),
    "timeout": _(
        "The image takes more than %(seconds)s seconds to process. "
        "Scale it down, and upload it again."
    ),
}

# Each web process runs one encoder at a time, so concurrent uploads share one memory limit.
_encoder_lock = Lock()


@dataclass(frozen=True)
class EncodedImage:
    content: bytes
    extension: str
    width: int
    height: int


def reencode_image(upload: IO[bytes]) -> EncodedImage:
    """Return `upload` scaled down for the web, with EXIF rotation applied and no metadata.

    HEIC and AVIF are converted, and the other formats are kept. Raise ValidationError if `upload`
    is not a complete image of a supported format, or exceeds a limit. Blocks while another thread
    is processing an image.
    """
    with _encoder_lock:
        content = upload.read(MAX_IMAGE_BYTES + 1)
        if len(content) > MAX_IMAGE_BYTES:
            raise ValidationError(_("The image is larger than 10 MB."))
        header_line, _separator, content = _run_encoder(content).partition(b"\n")
    header = json.loads(header_line)
    if "error" in header:
        raise _build_error(header.pop("error"), **header)
    return EncodedImage(content, **header)


def _run_encoder(content: bytes) -> bytes:
    """Return the output of `image_encoder` for `content`."""
    try:
        return subprocess.check_output(ENCODER_COMMAND, input=content, timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        raise _build_error("timeout", seconds=TIMEOUT_SECONDS) from None
    except subprocess.CalledProcessError as error:
        if error.returncode < 0:  # A signal: a native decoder aborted or crashed.
            raise _build_error("undecodable") from None
        raise


def _build_error(code: str, **parameters: object) -> ValidationError:
    parameters["megabytes"] = image_encoder.MAX_MEMORY_MEGABYTES
    return ValidationError(ERROR_MESSAGES[code] % parameters)
