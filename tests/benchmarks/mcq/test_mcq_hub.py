"""Sets from a Hub on loopback: their configs, splits and commit, and Hugging Face's cache."""

import shutil
from pathlib import Path

import pytest
from hub_server import COMMIT, hub_server
from mcq_files import BLUE, RED, mmmu_row, parquet, table, toolkit_row

import benchlib as bl
from benchlib import files
from benchlib.benchmarks import hub


def serve(monkeypatch, repository="someone/Pets", **options):
    return hub_server(monkeypatch, repository, "main", Path("served"), **options)


def with_configs(**options_by_config):
    """A set whose card has these configs, each in a folder with another name."""
    card = "---\nconfigs:\n"
    for number, (name, options) in enumerate(options_by_config.items()):
        parquet(f"served/part{number}/x-0.parquet", [mmmu_row(f"test_{name}_1", options=options)])
        card += f"- config_name: {name}\n  data_files:\n  - split: test\n    path: part{number}/x-*\n"
    Path("served/README.md").write_text(f"{card}---\n")


def test_a_set_with_its_own_names_is_recorded_by_its_commit_and_then_needs_no_network(monkeypatch):
    row = {"ask": "Which?", "alts": ["cat", "dog"], "right": 1, "photo": {"bytes": RED, "path": None}}
    parquet("served/data/test-00000-of-00001.parquet", [row, row | {"right": 0}])
    columns = {"question": "ask", "choices": "alts", "answer": "right", "image": "photo"}
    with serve(monkeypatch):
        bl.load("mcq", "someone/Pets", columns=columns)
        with pytest.raises(bl.BenchlibError, match="Cannot download someone/Other"):
            bl.load("mcq", "someone/Other")
    bench = bl.load("mcq", "someone/Pets", columns=columns)  # the server has gone
    assert [(task.reference, task.images) for task in bench] == [("(B)", [RED]), ("(A)", [RED])]
    assert [bench.source[name] for name in ("title", "split", "revision")] == ["Pets", "test", COMMIT]


def test_a_config_is_asked_for_before_anything_is_downloaded(monkeypatch):
    with_configs(two="['cat', 'dog']", three="['cat', 'dog', 'eel']")
    with serve(monkeypatch) as asked:
        with pytest.raises(bl.BenchlibError, match=r"someone/Pets/CONFIG.*two, three"):
            bl.load("mcq", "someone/Pets")
        assert not any("parquet" in path for path in asked)
        bench = bl.load("mcq", "someone/Pets/three")
        assert not any("part0" in path for path in asked)
    assert (bench.source["title"], bench[0].hidden["choices"]) == ("Pets three", ["cat", "dog", "eel"])


def test_mmmus_configs_are_its_subjects(monkeypatch):
    with_configs(Art="['cat', 'dog']", Math="['1', '2']")
    with serve(monkeypatch, "MMMU/MMMU"):
        assert [task.category for task in bl.load("mcq", "MMMU/MMMU")] == ["Art", "Math"]


def test_the_default_split_has_answers(monkeypatch):
    parquet("served/data/dev-0.parquet", [toolkit_row(1)])
    parquet("served/data/test-0.parquet", [toolkit_row(2, answer="nan")])
    with serve(monkeypatch):
        assert bl.load("mcq", "someone/Pets").source["split"] == "dev"
        assert bl.load("mcq", "someone/Pets", split="test")[0].reference is None


@pytest.mark.parametrize(("named", "asked"), [("validation", "val"), ("val", "Validation"), ("val", None)])
def test_val_is_validation(monkeypatch, named, asked):
    parquet(f"served/data/{named}-0.parquet", [toolkit_row(1)])
    parquet("served/data/test-0.parquet", [toolkit_row(2)])
    with serve(monkeypatch):
        bench = bl.load("mcq", "someone/Pets", split=asked)
    assert ([task.id for task in bench], bench.source["split"]) == (["1"], "validation")


def test_images_beside_a_table_are_read_through_the_caches_links(monkeypatch):
    table("served/test.csv", [toolkit_row(1, image="photos/a.png")])
    files.write(Path("served/photos/a.png"), BLUE)
    with serve(monkeypatch):
        assert bl.load("mcq", "someone/Pets")[0].images == [BLUE]
    # On the real Hub, a blob is itself a link into a store that all data sets share.
    blob = next(Path("hf").rglob("a.png")).resolve()
    files.write(Path("hf/blobs/ab/abcd"), BLUE)
    blob.unlink()
    blob.symlink_to("../../blobs/ab/abcd")
    assert bl.load("mcq", "someone/Pets")[0].images == [BLUE]


@pytest.mark.parametrize("is_told", [True, False])
def test_offline_a_set_comes_from_what_another_program_has_cached(monkeypatch, is_told):
    with_configs(Art="['cat', 'dog']", Math="['1', '2']")
    with serve(monkeypatch, "MMMU/MMMU"):
        pass  # its port is now closed
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", is_told)
    shutil.copytree("served", f"hf/datasets--MMMU--MMMU/snapshots/{COMMIT}", ignore=lambda *_: ["part1"])
    files.write(Path("hf/datasets--MMMU--MMMU/refs/main"), COMMIT.encode())
    bench = bl.load("mcq", "MMMU/MMMU/Art")
    assert (len(bench), bench.source["revision"]) == (1, COMMIT)
    with pytest.raises(bl.BenchlibError, match=r"Math.*not in the cache"):
        bl.load("mcq", "MMMU/MMMU")


def test_a_gated_set_names_the_token(monkeypatch):
    with_configs(default="['cat', 'dog']")
    with serve(monkeypatch, gated=True), pytest.raises(bl.BenchlibError, match="HF_TOKEN"):
        bl.load("mcq", "someone/Pets")


def test_what_an_earlier_release_downloaded_is_still_used(monkeypatch):
    folder = files.cache_folder() / "hub" / files.slug("a/b") / COMMIT
    files.write(folder / f".complete-{files.digest(['*.parquet'])[:16]}", b"")
    with serve(monkeypatch) as asked:
        assert (hub.download("a/b", COMMIT, ["*.parquet"]), asked) == (folder, [])
