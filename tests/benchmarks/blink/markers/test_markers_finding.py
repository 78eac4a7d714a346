"""Finding labelled markers of any size."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from skimage import data

import benchlib as bl
from benchlib.benchmarks.blink import markers
from benchlib.files import images

PLACES = {"REF": (90, 90), "A": (200, 120), "B": (330, 90), "C": (470, 130), "D": (150, 300), "E": (420, 310)}


def marked(places, radius=8, letter=16, photo=data.coffee, **saving):
    """Drawn as another program would, with none of benchlib's code."""
    image = Image.fromarray(photo())
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(letter)
    for label, (x, y) in places.items():
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), outline="red", width=3)
        corner = (x - 4, y - radius - letter - 8)
        left, top, right, bottom = pen.textbbox(corner, label, font)
        pen.rectangle((left - 3, top - 3, right + 2, bottom + 2), "black")
        pen.text(corner, label, "white", font)
    buffer = io.BytesIO()
    image.save(buffer, **{"format": "PNG", **saving})
    return buffer.getvalue()


def near(places):
    return {label: pytest.approx(place, abs=1) for label, place in places.items()}


@pytest.mark.parametrize(
    ("labels", "style"),
    [
        (list(PLACES), {"radius": 5, "letter": 11}),
        (["REF", "D"], {"radius": 10, "letter": 16, "format": "JPEG", "quality": 85}),
        (["E"], {"radius": 18, "letter": 30}),
    ],
)
def test_labels_are_read_at_any_size(labels, style):
    places = {label: PLACES[label] for label in labels}
    assert markers.find(marked(places, **style)) == near(places)


def test_other_letters_and_lone_rings_are_no_markers():
    others = {"F": (90, 90), "8": (200, 120), "O": (330, 90), "P": (470, 130), "A": (150, 300)}
    assert markers.find(marked(others)) == near({"A": (150, 300)})


def test_a_label_that_is_there_twice_is_left_out():
    first = images.to_pil(marked({"A": (90, 90), "B": (200, 120)}))
    twice = marked({"A": (400, 300)}, photo=lambda: np.asarray(first))
    assert markers.find(twice) == near({"B": (200, 120)})


def test_a_letter_that_the_edge_cuts_off_is_not_guessed():
    assert markers.find(marked({"B": (200, 24)})) == {}


@pytest.mark.parametrize("photo", [data.coffee, data.astronaut, data.text, data.rocket])
def test_an_unmarked_photo_has_none(photo):
    assert markers.find(images.to_bytes(Image.fromarray(photo()))) == {}


def test_what_is_no_picture_is_refused():
    with pytest.raises(bl.BenchlibError, match="not a picture"):
        markers.find(b"text")


@pytest.mark.slow
def test_the_five_markers_of_real_photos_are_found(shared):
    """A quarter of them. benchmarks/marker_finding.py measures all."""
    found = {n: markers.find((shared / f"hardblink/{n}.png").read_bytes()) for n in range(0, 32, 4)}
    lacking = {name: set("ABCDE") - set(places) for name, places in found.items() if len(places) < 5}
    assert lacking == {8: {"A"}, 20: {"C"}}  # another marker covers each of these
