import base64
import io
import random
import struct
import zlib
from pathlib import Path

import pytest
from loopback import images_of
from PIL import Image, ImageChops, ImageOps, ImageStat, PngImagePlugin
from tiny import go, picture, tiny

import benchlib as bl
from benchlib import files
from benchlib.files import images
from benchlib.runs import frames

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
    halves = Image.new("RGB", (64, 32))
    halves.paste(WHITE, (0, 0, 32, 32))
    data = saved(halves, form, exif=SIDEWAYS)
    for sent in (send(server, data)[1], images.to_bytes(Image.open(io.BytesIO(data)))):
        image = Image.open(io.BytesIO(sent))
        assert image.size == (32, 64) and image.getpixel((8, 8))[0] > 240 and 0x0112 not in image.getexif()


def photo(size=(640, 480)):
    """Soft shapes with grain, which compress as a camera's picture does."""
    noise = random.Random(0).randbytes
    shapes = Image.frombytes("RGB", (20, 15), noise(900)).resize(size, Image.Resampling.BICUBIC)
    grain = Image.frombytes("L", size, noise(size[0] * size[1])).convert("RGB")
    return Image.blend(shapes, grain, 0.08)


PHOTOS = {
    "jpeg": lambda: saved(photo(), "JPEG", exif=SIDEWAYS, quality=92, icc_profile=b"P3"),
    "rough": lambda: saved(photo(), "JPEG", exif=SIDEWAYS, quality=50),
    "grey": lambda: saved(photo().convert("L"), "JPEG", exif=SIDEWAYS),
    "mpo": lambda: saved(photo(), "MPO", exif=SIDEWAYS, save_all=True, append_images=[photo((32, 24))]),
    "cmyk": lambda: saved(photo().convert("CMYK"), "JPEG"),
    "webp": lambda: saved(photo(), "WEBP", exif=SIDEWAYS),
    "tiff": lambda: saved(photo(), "TIFF", compression="jpeg"),
}


@pytest.mark.parametrize("case", PHOTOS)
def test_a_converted_photo_is_about_its_own_size(case, server):
    data = PHOTOS[case]()
    kind, sent, changes = send(server, data)
    arrived, seen = Image.open(io.BytesIO(sent)), ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    assert (kind, arrived.mode, arrived.size) == ("image/jpeg", "RGB", seen.size) and not arrived.getexif()
    assert len(sent) <= 1.25 * len(data) and "again as JPEG" in changes
    assert max(ImageStat.Stat(ImageChops.difference(arrived, seen.convert("RGB"))).mean) < 5
    assert arrived.info.get("icc_profile") == seen.info.get("icc_profile")
    assert images.prepare(data).original == files.digest(data)[:32]  # what cache keys hold


@pytest.mark.parametrize("form", ["PNG", "WEBP", "TIFF"])
def test_a_lossless_file_loses_nothing(form):
    sent = images.prepare(saved(photo((160, 120)), form, exif=SIDEWAYS, lossless=True))
    upright = photo((160, 120)).rotate(-90, expand=True)
    assert sent.kind == "png" and Image.open(io.BytesIO(sent.data)).tobytes() == upright.tobytes()


def test_a_function_gets_a_photo_without_a_second_compression():
    data, seen = PHOTOS["jpeg"](), []
    go(lambda prompt, pictures: seen.extend(pictures), bench=tiny(1, [data]))
    assert seen[0].tobytes() == images.to_pil(data).tobytes()


def test_a_photo_stays_a_jpeg_within_a_servers_limits():
    data = saved(photo(), "JPEG")
    sent = images.prepare(data, (len(data), 600))
    assert (sent.kind, images.to_pil(sent.data).size) == ("jpeg", (600, 450)) and len(sent.data) <= len(data)


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def deep_colour_png(value):
    """One pixel with 16 bits a channel, which Pillow cannot write."""
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(struct.pack(">B3H", 0, value, value, value)))
    return picture()[:8] + header + pixels + chunk(b"IEND", b"")


DARKNESS = {
    "10-bit": (picture("PNG", "I;16", 1023), True),
    "14-bit": (picture("TIFF", "I;16", 16383), True),
    "colour": (deep_colour_png(4095), True),
    "32-bit": (picture("TIFF", "I", 1023), True),
    "float": (picture("TIFF", "F", 3.5), True),
    "full range": (picture("PNG", "I;16", 40_000), False),
    "full colour": (deep_colour_png(40_000), False),
    "8-bit night": (picture(color=(3, 3, 3)), False),
    "8-bit tiff": (picture("TIFF", color=(3, 3, 3)), False),
}


@pytest.mark.parametrize("case", DARKNESS)
def test_deep_data_that_arrives_nearly_black_is_told(case, server):
    data, is_told = DARKNESS[case]
    go(bench=tiny(2, [data]), out="run")
    notes = [note for note in frames.manifest("run")["notes"] if "nearly black" in note]
    assert notes == ([images.TOO_DARK] if is_told else [])


LONG = zlib.compress(b"x" * 1_500_000)
METADATA = {
    "text": (33, chunk(b"zTXt", b"workflow\0\0" + LONG)),
    "text at the end": (-12, chunk(b"zTXt", b"workflow\0\0" + LONG)),
    "unicode": (33, chunk(b"iTXt", b"note\0\1\0\0\0" + zlib.compress("图".encode() * 500_000))),
    "profile": (33, chunk(b"iCCP", b"screen\0\0" + LONG)),
}


@pytest.mark.parametrize("case", METADATA)
def test_a_png_with_long_metadata_is_read_and_sent_without_it(case, server):
    place, metadata = METADATA[case]
    Path("long.png").write_bytes(picture()[:place] + metadata + picture()[place:])
    assert send(server, images.read(Path("long.png"))) == ("image/png", picture(), "long metadata left out")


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
    monkeypatch.setattr(PngImagePlugin, "MAX_TEXT_MEMORY", 2**20)
    bad = {"not a picture": b"text", "damaged": picture()[:50], "limit": picture(size=(101, 100))}
    bad["(?i:too much memory|too large)"] = picture()[:33] + METADATA["text"][1] + picture()[33:]
    for told, data in bad.items():
        Path("bad.png").write_bytes(data)
        with pytest.raises(bl.BenchlibError, match=rf"bad\.png: .*{told}"):
            images.read(Path("bad.png"))
