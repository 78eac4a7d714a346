"""Finding and erasing the markers in BLINK's photos."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from skimage import data

import benchlib as bl
from benchlib.benchmarks.blink import markers
from benchlib.benchmarks.blink.markers import finding
from benchlib.benchmarks.blink.markers.drawing import erase, point
from benchlib.files import images


def released(*stamps):
    """A photo with markers at (label, x, y) as BLINK has them, saved as JPEG."""
    image = Image.fromarray(data.coffee())
    for label, x, y in stamps:
        ImageDraw.Draw(image).ellipse((x - 6, y - 6, x + 6, y + 6), outline="red", width=3)
        image.paste(Image.fromarray(finding.LETTERS[label]), (max(x - 6, -1), y - 31 if y > 20 else y + 16))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85)
    return Image.open(buffer)


def test_recovery_finds_markers_on_red_and_at_the_edges():
    for stamps in [[("A", 150, 270), ("B", 500, 100)], [("A", 300, 9), ("B", 2, 398)]]:
        image = released(*stamps)
        found = finding.stamps(image)
        assert [(marker.label, marker.x, marker.y) for marker in found] == stamps
        before, after = (
            np.abs(np.asarray(i, dtype=int) - data.coffee()) for i in (image, erase(image, found))
        )
        for _, x, y in stamps:
            near = np.s_[max(0, y - 31) : y + 31, max(0, x - 9) : x + 9]
            assert after[near].mean() < before[near].mean() / 2


@pytest.mark.parametrize("labels", ["", "A", "AA", "ABB"])
def test_recovery_abstains_unless_each_letter_is_there_once(labels):
    assert finding.stamps(released(*((label, 100 + 90 * n, 100) for n, label in enumerate(labels)))) == []


def test_unsure_images_are_left_out_and_counted():
    rows = [
        {
            "idx": f"val_Relative_Depth_{number}",
            "prompt": "Two points are circled.\n(A) A is closer\n(B) B is closer",
            "choices": ["A is closer", "B is closer"],
            "answer": "(A)",
            "image_1": {"bytes": images.to_bytes(released(*stamps))},
        }
        for number, stamps in [(1, [("A", 90, 90), ("B", 300, 200)]), (2, [("A", 90, 90)])]
    ]
    Path("copy/Relative_Depth").mkdir(parents=True)
    pd.DataFrame(rows).to_parquet("copy/Relative_Depth/val-0.parquet")
    bench = markers.load("copy", side=300, shape="cross")
    assert bench[0].hidden["points"] == [point("A", 45, 45), point("B", 150, 100)]
    assert "circle" not in bench[0].fields["prompt"]
    assert "1 of 2 images are left out" in bench.notes[0]
    assert bench.source["left_out"] == ["val_Relative_Depth_2"]
    with pytest.raises(bl.BenchlibError, match="category with points 'Jigsaw'"):
        markers.load("copy", "Jigsaw")


@pytest.mark.slow
def test_real_photos_without_markers_have_none(shared):
    for task in bl.load("blink", shared / "blink/hub", categories="Spatial_Relation", limit=8):
        assert finding.stamps(images.to_pil(task.images[0])) == []
