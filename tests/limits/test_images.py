import random
import re
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from io import BytesIO
from multiprocessing import get_context
from pathlib import Path

import pytest
from PIL import ExifTags, Image

from publishing.content import image_encoder, images
from tests.limits.resource_limits import limit_resources

MIB = 2**20
CASES_DIRECTORY = Path(__file__).parents[1] / "cases"
# With what the web process adds, this keeps an upload under 300 MB.
MAX_ENCODER_MEGABYTES = 285
# Runs the encoder, and saves its process status. `ru_maxrss` would include the parent's memory.
MEASURE_ENCODER = """
import pathlib, runpy, sys
runpy.run_path(sys.argv[1], run_name="__main__")
pathlib.Path(sys.argv[2]).write_text(pathlib.Path("/proc/self/status").read_text())
"""
FAST_OPTIONS = {"WEBP": {"method": 0}, "AVIF": {"speed": 10}, "PNG": {"compress_level": 1}}


def build_image(image_format="PNG", mode="1", size=(1, 1), frames=1, padded_to=0, **options):
    """Return an encoded, rotated image. RGBA is translucent, so that no encoder drops the alpha."""
    colors = [(255, 0, 0, 128), (0, 0, 255, 128)] if mode == "RGBA" else ["black", "white"]
    first_frame, *other_frames = (
        Image.new(mode, size, colors[number % 2]) for number in range(frames)
    )
    if other_frames:
        options |= {"save_all": True, "append_images": other_frames}
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    options |= FAST_OPTIONS.get(image_format, {})
    first_frame.save(file := BytesIO(), image_format, exif=exif, **options)
    return file.getvalue().ljust(padded_to, b"\0")


def build_in_subprocess(*arguments, **options):
    """Call `build_image` in a subprocess: memory freed in the parent would loosen later limits."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(build_image, *arguments, **options).result()


def upload_image(api, content):
    return api.post("/api/v1/images/", {"file": BytesIO(content)}, format="multipart")


@pytest.fixture
def upload_within_memory(api, monkeypatch, tmp_path):
    """Return a function that uploads an image, checks the peak memory and returns the response."""

    def upload_within_memory(content):
        response = upload_image(api, content)
        megabytes = int(re.search(r"VmHWM:\s*(\d+)", status_path.read_text())[1]) // 2**10
        sys.stdout.write(f"Peak memory: {megabytes} MB\n")
        assert megabytes <= MAX_ENCODER_MEGABYTES
        return response

    if sys.platform != "linux":
        pytest.skip("Measuring the peak memory needs Linux.")
    status_path = tmp_path / "status"
    command = (*images.ENCODER_COMMAND[:-1], "-c", MEASURE_ENCODER, image_encoder.__file__)
    monkeypatch.setattr(images, "ENCODER_COMMAND", (*command, status_path))
    monkeypatch.setattr(images, "TIMEOUT_SECONDS", 200)  # The machine may be busy.
    return upload_within_memory


@pytest.mark.parametrize(
    ("image_format", "mode", "size", "options"),
    [
        ("JPEG", "L", (16_320, 12_240), {}),
        ("JPEG", "RGB", (8160, 6144), {"progressive": True}),
        ("JPEG", "RGB", (5110, 3830), {}),
        ("PNG", "RGBA", (10_000, 5000), {"padded_to": 10 * MIB}),
        ("GIF", "L", (10_000, 5000), {}),
        ("WEBP", "RGBA", (4160, 3120), {}),
        ("WEBP", "RGBA", (4160, 3120), {"lossless": True}),
        ("AVIF", "RGB", (5760, 4320), {}),
        ("GIF", "L", (1, 1), {"frames": 500}),
        ("GIF", "RGBA", (2500, 2000), {"frames": 10}),
        ("PNG", "RGBA", (2500, 2000), {"frames": 10}),
        ("WEBP", "RGBA", (2500, 2000), {"frames": 10}),
        ("AVIF", "RGB", (2500, 2000), {"frames": 10}),
    ],
    ids=str,
)
def test_image_at_limit(upload_within_memory, image_format, mode, size, options):
    response = upload_within_memory(build_in_subprocess(image_format, mode, size, **options))
    assert response.status_code == 201, response.json()


def test_48_megapixel_heic(upload_within_memory):
    image = upload_within_memory((CASES_DIRECTORY / "photo-48mp.heic").read_bytes()).json()
    assert (image["width"], image["height"]) == (1920, 2560)


@pytest.mark.parametrize(
    ("image_format", "mode", "size", "options", "expected_message"),
    [
        ("PNG", "1", (10_000, 5001), {}, "50 megapixels, which is the limit for PNG"),
        ("WEBP", "RGB", (4000, 3251), {}, "13 megapixels, which is the limit for WebP"),
        ("GIF", "L", (1, 1), {"frames": 501}, "500 frames"),
        ("GIF", "L", (2500, 2001), {"frames": 2}, "5 megapixels in a frame"),
        ("GIF", "L", (2500, 2000), {"frames": 11}, "50 megapixels in all"),
        ("JPEG", "RGB", (8160, 6144), {"progressive": True, "subsampling": 0}, "270 MB"),
    ],
    ids=str,
)
def test_image_over_limit(
    upload_within_memory, image_format, mode, size, options, expected_message
):
    response = upload_within_memory(build_in_subprocess(image_format, mode, size, **options))
    assert expected_message in response.json()["errors"]["file"][0]


def test_tiny_webp_with_huge_canvas(upload_within_memory):
    content = bytearray(build_image("WEBP", "RGB", lossless=True))
    content[24:30] = (7000 - 1).to_bytes(3, "little") * 2  # The canvas size in the VP8X chunk.
    assert "13 megapixels" in upload_within_memory(content).json()["errors"]["file"][0]


@pytest.fixture
def noisy_png():
    """The largest kind of output: a PNG that does not compress, of nearly 10 MB."""
    noise = Image.frombytes("RGB", (2000, 1700), random.randbytes(2000 * 1700 * 3))
    noise.save(file := BytesIO(), "PNG", compress_level=0)
    return file.getvalue()


@limit_resources(megabytes=96)
def test_web_process_memory(api, noisy_png):
    assert upload_image(api, noisy_png).status_code == 201
    assert "10 MB" in upload_image(api, noisy_png.ljust(10 * MIB + 1)).json()["errors"]["file"][0]


def test_encoders_do_not_overlap(monkeypatch, tmp_path):
    program = """
import os, sys, time
os.mkdir(sys.argv[1]); time.sleep(0.2); os.rmdir(sys.argv[1])
print('{"extension": "png", "width": 1, "height": 1}')
"""
    monkeypatch.setattr(images, "ENCODER_COMMAND", (sys.executable, "-c", program, tmp_path / "a"))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(images.reencode_image, [BytesIO() for _ in range(4)]))
    assert [image.width for image in results] == [1] * 4
