"""The program that re-encodes one image. `publishing.content.images` runs it as a subprocess.

It reads the upload from stdin. To stdout it writes one line of JSON, and then the encoded image.
The JSON has `extension`, `width` and `height`, or else `error` and the parameters of its message.

A decoder's memory use depends on the file's content, so only a kernel limit can bound it. This
module imports nothing from the project or from Django, which keeps its startup short.
"""

import json
import math
import resource
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any

import pi_heif  # type: ignore[import-untyped]
from PIL import AvifImagePlugin, ExifTags, Image, ImageFile, UnidentifiedImageError

MAX_MEMORY_MEGABYTES = 270
MEGAPIXEL = 1_000_000
# What each decoder can process within MAX_MEMORY_MEGABYTES. A JPEG is decoded at a reduced scale.
MAX_MEGAPIXELS_BY_FORMAT = {"JPEG": 250, "PNG": 50, "GIF": 50, "WEBP": 13, "AVIF": 25, "HEIF": 51}
MAX_FRAMES = 500
MAX_FRAME_MEGAPIXELS = 5
MAX_ANIMATION_MEGAPIXELS = 50

# The limit is on the area, so that a long screenshot stays legible.
MAX_OUTPUT_PIXELS = 2560 * 1920
MAX_OUTPUT_SIDE = 16_000
# The total for all frames of a PNG or WebP, whose encoders need every frame in memory.
MAX_BUFFERED_PIXELS = 16 * MEGAPIXEL
STRIP_PIXELS = MEGAPIXEL // 2
LANCZOS_RADIUS = 3

EXTENSIONS_BY_FORMAT = {"JPEG": "jpg", "PNG": "png", "WEBP": "webp", "GIF": "gif"}
# The `Image.info` keys that affect how the image is displayed. All others are dropped.
PRESERVED_INFO_KEYS = ("transparency", "icc_profile", "duration", "loop")
TRANSPOSITIONS_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class RejectedImageError(Exception):
    """`code` is a key of `images.ERROR_MESSAGES`, and `parameters` fill in that message."""

    def __init__(self, code: str, **parameters: object) -> None:
        super().__init__(code)
        self.header = {"error": code, **parameters}


def main() -> None:
    """Limit this process's memory, and re-encode stdin to stdout."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
    if not 0 <= soft_limit < MAX_MEMORY_MEGABYTES * 2**20:
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_MEGABYTES * 2**20, hard_limit))
    # Each thread's stack counts toward the limit.
    AvifImagePlugin.DEFAULT_MAX_THREADS = 1
    pi_heif.register_heif_opener(decode_threads=0, thumbnails=False, depth_images=False)
    try:
        header, content = encode_image(open_image(sys.stdin.buffer.read()))
    except RejectedImageError as error:
        header, content = error.header, b""
    sys.stdout.buffer.writelines([json.dumps(header).encode(), b"\n", content])


def open_image(content: bytes) -> ImageFile.ImageFile:
    """Parse the header of `content`, and check it against its format's pixel limit."""
    for image_format, megapixels in MAX_MEGAPIXELS_BY_FORMAT.items():
        # Pillow rejects twice this value, before the decoder allocates its canvas.
        Image.MAX_IMAGE_PIXELS = megapixels * MEGAPIXEL // 2
        try:
            image = Image.open(BytesIO(content), formats=[image_format])
        except UnidentifiedImageError:
            continue
        except Image.DecompressionBombError:
            name = {"WEBP": "WebP", "HEIF": "HEIC"}.get(image_format, image_format)
            raise RejectedImageError("too_many_pixels", format=name, limit=megapixels) from None
        except Exception:  # Each plugin has its own exception types.
            break
        # The AVIF decoder rejects half of this value.
        Image.MAX_IMAGE_PIXELS = megapixels * MEGAPIXEL * 2
        return image
    raise RejectedImageError("invalid")


def encode_image(image: ImageFile.ImageFile) -> tuple[dict[str, object], bytes]:
    """Return the output header and the content of `image`, scaled down and without metadata."""
    is_large = image.width * image.height > MAX_OUTPUT_PIXELS
    try:
        frame_count = count_frames(image)
        output_format = choose_output_format(image, frame_count)
        max_pixels = MAX_OUTPUT_PIXELS
        if output_format != "GIF":
            max_pixels = min(max_pixels, MAX_BUFFERED_PIXELS // frame_count)
        frames = decode_frames(image, frame_count, compute_output_size(image.size, max_pixels))
        first_frame = next(frames)
        options: dict[Any, Any] = {"quality": 90, **first_frame.info}
        options.pop("duration", None)  # It would apply to every frame.
        if frame_count > 1:
            options |= build_animation_options(output_format, first_frame, frames)
        first_frame.save(output := BytesIO(), output_format, **options)
    except RejectedImageError:
        raise
    except Exception as error:
        # Most decoders report a failed allocation as they report corrupt data.
        is_memory_suspected = is_large or isinstance(error, MemoryError)
        raise RejectedImageError("undecodable" if is_memory_suspected else "invalid") from None
    extension, (width, height) = EXTENSIONS_BY_FORMAT[output_format], first_frame.size
    return {"extension": extension, "width": width, "height": height}, output.getvalue()


def count_frames(image: ImageFile.ImageFile) -> int:
    """Return the number of frames to keep, after checking the limits of an animation."""
    # The additional frames of a phone's photo are depth maps, thumbnails or a burst.
    frame_count: int = 1 if image.format in ("MPO", "HEIF") else getattr(image, "n_frames", 1)
    if frame_count > 1:
        check_animation_limits(image, frame_count)
    return frame_count


def check_animation_limits(frame: Image.Image, frame_count: int) -> None:
    """Raise RejectedImageError if `frame_count` frames of the size of `frame` exceed a limit."""
    pixel_count = frame.width * frame.height
    if (
        frame_count > MAX_FRAMES
        or pixel_count > MAX_FRAME_MEGAPIXELS * MEGAPIXEL
        or pixel_count * frame_count > MAX_ANIMATION_MEGAPIXELS * MEGAPIXEL
    ):
        raise RejectedImageError(
            "animation_too_large",
            frames=MAX_FRAMES,
            frame_limit=MAX_FRAME_MEGAPIXELS,
            total_limit=MAX_ANIMATION_MEGAPIXELS,
        )


def choose_output_format(image: ImageFile.ImageFile, frame_count: int) -> str:
    """Return the format of `image` if every destination accepts it, or else the closest one."""
    if image.format in EXTENSIONS_BY_FORMAT:
        return image.format
    if frame_count > 1:
        return "WEBP"
    return "JPEG" if image.mode in ("RGB", "L", "CMYK") else "PNG"


def compute_output_size(size: tuple[int, int], max_pixels: int) -> tuple[int, int]:
    """Return `size`, reduced proportionally to at most `max_pixels` and MAX_OUTPUT_SIDE."""
    width, height = size
    scale = min(1, math.sqrt(max_pixels / (width * height)), MAX_OUTPUT_SIDE / max(size))
    return max(1, int(width * scale + 1e-6)), max(1, int(height * scale + 1e-6))


def decode_frames(
    image: ImageFile.ImageFile, frame_count: int, size: tuple[int, int]
) -> Iterator[Image.Image]:
    """Yield a copy of each frame: scaled to `size`, rotated, and with only PRESERVED_INFO_KEYS."""
    image.draft(None, size)
    for index in range(frame_count):
        if index:
            image.seek(index)
            check_animation_limits(image, frame_count)  # A GIF's frame can enlarge the canvas.
        is_resized = image.size != size or image.format == "HEIF"
        frame = resize_frame(image, size) if is_resized else image.copy()
        info: dict[Any, Any] = {
            key: image.info[key] for key in PRESERVED_INFO_KEYS if key in image.info
        }
        if is_resized:
            info.pop("transparency", None)  # It has become an alpha channel.
        transposition = read_transposition(image)
        if frame_count == 1:
            image.close()  # Frees the original's pixels before the next allocations.
        if transposition is not None:
            frame = frame.transpose(transposition)
        frame.info = info
        yield frame


def resize_frame(frame: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Return `frame` resized to `size`.

    It works in horizontal strips, because `Image.resize` makes a full-size intermediate copy.
    """
    read_rows = create_row_reader(frame)
    mode = {"1": "L", "P": "RGB"}.get(frame.mode, frame.mode)
    if frame.has_transparency_data and mode != "LA":
        mode = "RGBA"
    resized = Image.new(mode, size)
    scale = frame.height / resized.height
    margin = math.ceil(LANCZOS_RADIUS * scale)
    strip_height = max(1, int(STRIP_PIXELS / frame.width / scale))
    for top in range(0, resized.height, strip_height):
        bottom = min(top + strip_height, resized.height)
        crop_top = max(0, int(top * scale) - margin)
        crop_bottom = min(frame.height, math.ceil(bottom * scale) + margin)
        strip = read_rows(crop_top, crop_bottom).convert(mode)
        box = (0, top * scale - crop_top, strip.width, min(bottom * scale - crop_top, strip.height))
        strip = strip.resize((resized.width, bottom - top), Image.Resampling.LANCZOS, box)
        resized.paste(strip, (0, top))
    return resized


def create_row_reader(frame: Image.Image) -> Callable[[int, int], Image.Image]:
    """Decode `frame`, and return a function that copies its rows from `top` to `bottom`."""
    if not isinstance(frame, pi_heif.HeifImageFile):
        frame.load()
        return lambda top, bottom: frame.crop((0, top, frame.width, bottom))
    # `load` would copy all of libheif's buffer, which more than doubles the memory.
    frame.fp.seek(0)
    heif = pi_heif.open_heif(frame.fp, remove_stride=False)
    return lambda top, bottom: Image.frombytes(
        heif.mode,
        (frame.width, bottom - top),
        heif.data[top * heif.stride :],
        "raw",
        heif.mode,
        heif.stride,
    )


def read_transposition(image: Image.Image) -> Image.Transpose | None:
    """Return the transposition for the EXIF orientation, or None if it is absent or unreadable."""
    with suppress(Exception):  # The EXIF parser raises many types, and the pixels are still valid.
        return TRANSPOSITIONS_BY_ORIENTATION.get(image.getexif()[ExifTags.Base.Orientation])
    return None


def build_animation_options(
    output_format: str, first_frame: Image.Image, other_frames: Iterator[Image.Image]
) -> dict[str, Any]:
    """Return the `Image.save` options that append `other_frames` with their durations."""
    if output_format == "GIF":
        # This encoder consumes the iterator, and keeps only one byte for each pixel.
        options = {"save_all": True, "append_images": other_frames}
        # Clear each transparent frame, or it would show through the next one.
        return options | ({"disposal": 2} if first_frame.has_transparency_data else {})
    frames = [first_frame, *other_frames]
    durations = [frame.info.get("duration", 0) for frame in frames]
    return {"save_all": True, "append_images": frames[1:], "duration": durations}


if __name__ == "__main__":
    main()
