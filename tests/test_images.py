import base64
import io
import random
from pathlib import Path

import pytest
from loopback import images_of
from PIL import Image
from tiny import go, picture, tiny

import benchlib as bl
from benchlib import files, frames, images

SIDEWAYS = Image.Exif()
SIDEWAYS[0x0112] = 6
RED, WHITE, GREY = (255, 0, 0), (255, 255, 255), (128, 128, 128)


def saved(image, form="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, form, **options)
    return buffer.getvalue()


def send(server, data, model="openai:m"):
    """The MIME type and the bytes that arrive, and the changes that the run records."""
    go(model, bench=tiny(1, [data]), out="run")
    kind, _, encoded = images_of(server.requests[-1])[0].removeprefix("data:").partition(";base64,")
    part = next(files.journal(Path("run/calls.jsonl")))[1]["content"][1]
    assert frames.image("run", part["image"]) == base64.b64decode(encoded)
    assert frames.tasks("run")[0].images == [data]
    assert bool(part["changes"]) == bool(frames.manifest("run")["notes"])
    return kind, base64.b64decode(encoded), ", ".join(part["changes"])


@pytest.mark.parametrize(
    ("form", "mode"),
    [
        ("PNG", "RGB"),
        ("PNG", "P"),
        ("PNG", "RGBA"),
        ("JPEG", "RGB"),
        ("JPEG", "L"),
        ("WEBP", "RGB"),
        ("GIF", "P"),
    ],
)
def test_original_bytes_with_their_true_type(form, mode, server):
    data = picture(form, mode)
    assert send(server, data) == (f"image/{form.lower()}", data, "")


CONVERTED = {
    "cmyk": (picture("JPEG", "CMYK", (0, 255, 255, 0), icc_profile=b"inks"), RED, "CMYK to 8-bit RGB"),
    "tiff": (picture("TIFF"), RED, "TIFF to PNG"),
    "bmp": (picture("BMP"), RED, "BMP to PNG"),
    "16-bit": (picture("PNG", "I;16", 128 * 257), GREY, "8-bit"),
    "16-bit big-endian": (picture("TIFF", "I;16B", 128 * 257), GREY, "8-bit"),
    "32-bit": (picture("TIFF", "I", 128), GREY, "8-bit"),
    "float": (picture("TIFF", "F", 0.5), GREY, "8-bit"),
    "transparent": (picture("PNG", "RGBA", (0, 0, 0, 0)), WHITE, "on white"),
    "translucent grey": (picture("PNG", "LA", (0, 127)), GREY, "on white"),
    "transparent palette": (picture("PNG", "P", transparency=0), WHITE, "on white"),
    "transparent colour": (picture(transparency=RED), WHITE, "on white"),
    "transparent webp": (picture("WEBP", "RGBA", (0, 0, 0, 0)), WHITE, "on white"),
    "animated": (
        picture("GIF", save_all=True, append_images=[Image.new("RGB", (16, 8))]),
        RED,
        "first frame",
    ),
}


@pytest.mark.parametrize("case", CONVERTED)
def test_what_a_server_cannot_take_is_converted_and_recorded(case, server):
    data, color, change = CONVERTED[case]
    kind, sent, changes = send(server, data)
    image = Image.open(io.BytesIO(sent))
    assert (kind, image.mode, image.size, image.info) == ("image/png", "RGB", (16, 8), {})
    assert image.getpixel((3, 3)) == pytest.approx(color, abs=1) and change in changes


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_rotated_photo_arrives_upright(form, server):
    photo = Image.new("RGB", (64, 32))
    photo.paste(WHITE, (0, 0, 32, 32))
    data = saved(photo, form, exif=SIDEWAYS)
    for sent in (send(server, data)[1], images.to_bytes(Image.open(io.BytesIO(data)))):
        image = Image.open(io.BytesIO(sent))
        assert image.size == (32, 64) and image.getpixel((8, 8))[0] > 240 and 0x0112 not in image.getexif()


@pytest.mark.parametrize("size", [(8400, 20), (1200, 1200)])
def test_anthropics_limits(size, server, monkeypatch):
    monkeypatch.setenv("BENCHLIB_ANTHROPIC_URL", server.url)
    data = saved(Image.frombytes("RGB", size, random.Random(0).randbytes(size[0] * size[1] * 3)))
    _, sent, changes = send(server, data, "anthropic:m")
    width, height = Image.open(io.BytesIO(sent)).size
    assert (
        len(base64.b64encode(sent)) <= 5_000_000 and 1000 < width <= 8000 and f"{width}x{height}" in changes
    )
    assert images.prepare(data).data == data


def test_order_detail_paths_and_pil_images(server):
    Path("misnamed.png").write_bytes(picture("JPEG"))

    def experiment(task, ask):
        return ask("Look", Path("misnamed.png"), Image.new("CMYK", (4, 4)), detail="high")

    bl.run(experiment, tiny(1, images_first=True), "openai:m")
    (body,) = server.requests
    one, two, text = body["messages"][0]["content"]
    assert text["text"] == "Look" and one["image_url"]["detail"] == "high" and "detail" not in body
    assert one["image_url"]["url"].startswith("data:image/jpeg") and "image/png" in two["image_url"]["url"]


def test_bad_files_are_named(monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 10_000)
    bad = {"not a picture": b"text", "damaged": picture()[:50], "limit": picture(size=(101, 100))}
    for told, data in bad.items():
        Path("bad.png").write_bytes(data)
        with pytest.raises(bl.BenchlibError, match=rf"bad\.png: .*{told}"):
            images.read(Path("bad.png"))
