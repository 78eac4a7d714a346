"""A cell gives its picture in any usual form, and never one from outside the table's folder."""

import base64
from pathlib import Path

import pytest
from tiny import picture

from benchlib import files
from benchlib.files import images

DATA = picture()
ENCODED = base64.b64encode(DATA).decode()


@pytest.mark.parametrize(
    "cell",
    [
        DATA,
        ENCODED,
        ENCODED.rstrip("="),
        base64.encodebytes(DATA).decode(),
        f"data:image/png;base64,{ENCODED}",
        {"bytes": DATA, "path": "../other.png"},
        {"bytes": None, "path": "in/a.png"},
        " in\\a.png",
        "in/../in/a.png",
    ],
)
def test_the_forms_of_a_cell(cell):
    files.write(Path("set/in/a.png"), DATA)
    assert images.in_cell(cell, Path("set")) == DATA


@pytest.mark.parametrize(
    "name",
    [
        "../home/a.png",
        "..\\home\\a.png",
        "{home}/a.png",
        "file://{home}/a.png",
        "~/a.png",
        "link.png",
        "in/a.png",
    ],
)
def test_a_path_that_leads_out_needs_the_users_folder(name, monkeypatch):
    home = Path("home").absolute()
    monkeypatch.setenv("HOME", str(home))
    files.write(home / "a.png", DATA)
    Path("set").mkdir()
    Path("set/link.png").symlink_to(home / "a.png")
    Path("set/in").symlink_to(home)
    name = name.format(home=home)
    for cell in (name, {"path": name}):
        for other in (None, "elsewhere/below"):
            with pytest.raises(images.OutsideFolder, match="images="):
                images.in_cell(cell, Path("set"), other)
        assert images.in_cell(cell, Path("set"), "home") == DATA


def test_a_bare_name_is_looked_for_in_the_users_folder_too():
    files.write(Path("photos/a.png"), DATA)
    assert images.in_cell("a.png", Path("set"), "photos") == DATA


@pytest.mark.parametrize("blob", ["hub/datasets--a--b/blobs/12ab", "hub/blobs/12/12ab"])
def test_a_snapshot_in_hugging_faces_cache_loads(blob):
    snapshot = Path("hub/datasets--a--b/snapshots/c0ffee/test")
    snapshot.mkdir(parents=True)
    files.write(Path(blob), DATA)
    (snapshot / "a.png").symlink_to(Path(blob).absolute())
    assert images.in_cell("a.png", snapshot) == DATA
