import random
import sys
from io import BytesIO
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from PIL import ExifTags, Image, ImageChops, ImageSequence, PngImagePlugin

from publishing.content import image_encoder, images
from publishing.content.images import MAX_IMAGE_BYTES
from tests.support.api_client import ApiClient

PRIVATE_METADATA = "Home address"
CASES_DIRECTORY = Path(__file__).parents[2] / "cases"


@pytest.fixture
def upload_image(publishing, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path

    def upload_image(content, user=publishing.editor):
        file = SimpleUploadedFile("holiday.jpg", content)
        return ApiClient(user).client.post("/api/v1/images/", {"file": file})

    return upload_image


@pytest.fixture
def fetch_uploaded_image(upload_image, client):
    def fetch_uploaded_image(content):
        uploaded = upload_image(content).json()
        served = Image.open(BytesIO(client.get(uploaded["url"]).content))
        assert served.size == (uploaded["width"], uploaded["height"])
        return served

    return fetch_uploaded_image


def encode_image(image_format, mode="RGB", size=(40, 20), **options):
    output = BytesIO()
    Image.new(mode, size).save(output, image_format, **options)
    return output.getvalue()


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP"])
def test_upload_rotates_and_strips_metadata(upload_image, client, image_format):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.ImageDescription: PRIVATE_METADATA})
    text.add_text("Comment", PRIVATE_METADATA)
    original = encode_image(
        image_format,
        exif=exif,
        pnginfo=text,
        comment=PRIVATE_METADATA,
        xmp=PRIVATE_METADATA.encode(),
    )
    url = upload_image(original + PRIVATE_METADATA.encode()).json()["url"]
    served = client.get(url)
    assert (served["Content-Type"], "holiday" in url) == (f"image/{image_format.lower()}", False)
    assert Image.open(BytesIO(served.content)).size == (20, 40)
    assert PRIVATE_METADATA.encode() not in served.content


@pytest.mark.parametrize(
    ("filename", "expected_size"),
    [
        ("photo-odd-exif.jpg", (80, 120)),
        ("photo-unreadable-exif.jpg", (120, 80)),
        ("photo-50mp.jpg", (2554, 1923)),
        ("photo-avif.avif", (120, 80)),
        ("photo-heic.heic", (80, 120)),  # 120x80, with a rotation.
    ],
)
def test_photo_is_served_as_jpeg(fetch_uploaded_image, filename, expected_size):
    served = fetch_uploaded_image((CASES_DIRECTORY / filename).read_bytes())
    assert (served.format, served.size, dict(served.getexif())) == ("JPEG", expected_size, {})


@pytest.mark.parametrize("image_format", ["PNG", "WEBP"])
def test_unreadable_exif_is_ignored(fetch_uploaded_image, image_format):
    served = fetch_uploaded_image(encode_image(image_format, exif=b"Exif\0\0not a TIFF header"))
    assert served.size == (40, 20)


@pytest.mark.parametrize(
    ("image_format", "mode", "options", "expected_format"),
    [
        ("AVIF", "RGBA", {"speed": 10}, "PNG"),
        ("PNG", "RGBA", {}, "PNG"),
        ("PNG", "LA", {}, "PNG"),
        ("PNG", "RGB", {"transparency": (0, 0, 0)}, "PNG"),
        ("PNG", "P", {"transparency": 0}, "PNG"),
        ("GIF", "P", {"transparency": 0}, "GIF"),
    ],
)
def test_scaling_keeps_transparency(
    fetch_uploaded_image, image_format, mode, options, expected_format
):
    served = fetch_uploaded_image(encode_image(image_format, mode, (2800, 2100), **options))
    assert (served.format, served.size) == (expected_format, (2560, 1920))
    assert served.convert("RGBA").getchannel("A").getextrema() == (0, 0)


@pytest.mark.parametrize(
    ("image_format", "mode"), [("PNG", "1"), ("PNG", "I;16"), ("JPEG", "CMYK"), ("WEBP", "RGB")]
)
def test_scaling_supports_mode(fetch_uploaded_image, image_format, mode):
    assert fetch_uploaded_image(encode_image(image_format, mode, (2800, 2100))).size == (2560, 1920)


def test_long_screenshot_is_not_scaled(fetch_uploaded_image):
    assert fetch_uploaded_image(encode_image("PNG", size=(800, 6000))).size == (800, 6000)


def test_strips_match_whole_resize(monkeypatch):
    monkeypatch.setattr(image_encoder, "STRIP_PIXELS", 5000)
    original = Image.frombytes("L", (301, 203), random.randbytes(301 * 203))
    expected = original.resize((110, 74), Image.Resampling.LANCZOS)
    difference = ImageChops.difference(image_encoder.resize_frame(original, (110, 74)), expected)
    assert difference.getextrema()[1] <= 1


@pytest.mark.parametrize(
    ("image_format", "expected_format"),
    [("GIF", "GIF"), ("PNG", "PNG"), ("WEBP", "WEBP"), ("AVIF", "WEBP")],
)
def test_animation_keeps_durations(fetch_uploaded_image, image_format, expected_format):
    frames = [Image.new("RGB", (40, 20), color) for color in ("red", "blue")]
    served = fetch_uploaded_image(
        encode_image(image_format, save_all=True, append_images=frames, duration=[50, 200, 900])
    )
    durations = [frame.copy().info["duration"] for frame in ImageSequence.Iterator(served)]
    assert (served.format, durations) == (expected_format, [50, 200, 900])


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("import time; time.sleep(60)", "more than 1 seconds"),
        ("import signal; signal.raise_signal(signal.SIGKILL)", "270 MB"),
    ],
    ids=["timeout", "signal"],
)
def test_encoder_failure_is_reported(upload_image, monkeypatch, program, message):
    monkeypatch.setattr(images, "TIMEOUT_SECONDS", 1)
    monkeypatch.setattr(images, "ENCODER_COMMAND", (sys.executable, "-c", program))
    assert message in upload_image(encode_image("PNG")).json()["errors"]["file"][0]


def test_animation_keeps_frames(upload_image, client):
    frames = [Image.new("RGB", (40, 20), color) for color in ("red", "blue")]
    url = upload_image(
        encode_image("GIF", save_all=True, append_images=frames, duration=70)
    ).json()["url"]
    served = Image.open(BytesIO(client.get(url).content))
    assert (served.n_frames, served.info["duration"]) == (3, 70)


def test_transparent_frames_are_cleared(upload_image, client):
    first, second = (Image.new("RGBA", (40, 20)) for _ in range(2))
    first.paste("red", (0, 0, 10, 20))
    second.paste("red", (30, 0, 40, 20))
    first.save(animation := BytesIO(), "GIF", save_all=True, append_images=[second], disposal=2)
    url = upload_image(animation.getvalue()).json()["url"]
    served = Image.open(BytesIO(client.get(url).content))
    served.seek(1)
    assert served.convert("RGBA").getbbox() == (30, 0, 40, 20)


@pytest.mark.parametrize(
    ("build_content", "message"),
    [
        (lambda: b"<svg xmlns='http://www.w3.org/2000/svg'><script/></svg>", "not a whole"),
        (lambda: encode_image("BMP"), "not a whole"),
        (lambda: encode_image("JPEG", size=(400, 400))[:1000], "not a whole"),
        (lambda: encode_image("AVIF")[:-10], "not a whole"),
        (lambda: (CASES_DIRECTORY / "photo-heic.heic").read_bytes()[:-30], "not a whole"),
        (lambda: b"", "empty"),
        (lambda: encode_image("PNG").ljust(MAX_IMAGE_BYTES + 1), "10 MB"),
        (lambda: encode_image("PNG", "1", (8000, 8000)), "50 megapixels"),
    ],
    ids=["svg", "bmp", "truncated", "AVIF", "HEIC", "empty", "too many bytes", "too many pixels"],
)
def test_invalid_image_is_not_stored(upload_image, tmp_path, build_content, message):
    assert message in upload_image(build_content()).json()["errors"]["file"][0]
    assert not any(tmp_path.iterdir())


def test_upload_requires_permission(publishing, upload_image):
    assert upload_image(encode_image("PNG"), publishing.manager).status_code == 403


def test_payload_has_absolute_image_urls(publishing, receiver, upload_image):
    image = upload_image(encode_image("PNG")).json()
    relative = image["url"].removeprefix("http://testserver")
    article = publishing.create_article(body=f'<img src="{relative}">')
    ApiClient(publishing.editor).patch(f"articles/{article.pk}/", {"cover": image["id"]})
    publishing.approve(article)
    publishing.dispatch()
    data = receiver.posts[0].data
    assert (data["cover_url"], data["body"]) == (image["url"], f'<img src="{image["url"]}">')
