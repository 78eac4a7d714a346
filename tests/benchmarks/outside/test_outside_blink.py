"""Other tools' results on BLINK."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from outside_files import moved, notes, row, save

import benchlib as bl


def logged(idx, reply, key="(B)"):
    """A line of lmms-eval's log. That tool takes the reply's first letter for its answer."""
    first = re.match(r"[(\s]*([A-Za-z]?)", reply)[1].upper()
    metric = {"id": idx, "pred_parsed": first, "pred": reply, "is_correct": f"({first})" == key}
    return {"doc_id": 0, "target": key, "filtered_resps": [reply], "blink_acc": metric}


def test_ids_come_from_the_index_or_else_from_the_images_names():
    rows = [row("val_Jigsaw_1", "a dog"), row(7, "A", image_path="['val_Art_Style_2_1.jpg', 'x.jpg']")]
    frame = bl.grade("blink", save("m_BLINK.json", rows)).sort_values("task_id")
    assert frame[["task_id", "category", "score"]].values.tolist() == [
        ["val_Art_Style_2", "Art_Style", 0],
        ["val_Jigsaw_1", "Jigsaw", 1],
    ]
    assert "1899 of 1901 tasks are missing" in notes(frame)


def test_a_file_without_blinks_ids_is_graded_by_its_own_questions():
    rows = [row(0, "B", category="Art Style"), row(1, "A", category="Jigsaw")]
    frame = bl.grade("blink", save("m_BLINK.xlsx", rows))
    assert frame.groupby("category").score.mean().to_dict() == {"Art_Style": 1, "Jigsaw": 0}


def test_rotated_copies_are_sent_to_mcq():
    rows = [row(number, "B", image_path="val_Jigsaw_1_1.jpg") for number in (1, 1_000_001)]
    with pytest.raises(bl.BenchlibError, match=r"a second reply to val_Jigsaw_1.* as mcq"):
        bl.grade("blink", save("m_BLINK_circular.tsv", rows))


def test_the_logs_of_a_folder_are_one_run_unless_they_repeat_a_question():
    save("m/1_samples_blink_jigsaw.jsonl", [logged("val_Jigsaw_1", "Answer: B")])
    save("m/1_samples_blink_art_style.jsonl", [logged("val_Art_Style_1", "(B)")])
    save("m/1_samples_pets.jsonl", [logged("cat_1", "(B)")])
    Path("m/1_results.json").write_text(json.dumps({"results": {}}))
    frame = bl.grade("blink", "m")
    assert frame.run.tolist() == ["m", "m"] and moved(frame) == {"replies read differently": ["val_Jigsaw_1"]}

    save("m/2_samples_blink_jigsaw.jsonl", [logged("val_Jigsaw_1", "(A)")])
    with pytest.raises(bl.BenchlibError, match=r"2_samples.*a second reply.*Name the files of one run"):
        bl.grade("blink", "m")
    assert len(bl.grade("blink", *Path("m").glob("1_samples_blink*"))) == 2


def test_a_table_of_ids_and_replies_takes_its_key_from_data():
    Path("val_answers.json").write_text(json.dumps({"val_Jigsaw_1": "(B)"}))
    table = pd.DataFrame({"idx": ["val_jigsaw_1"], "response": ["the third image"]})
    assert bl.grade("blink", table, data="val_answers.json").score.tolist() == [1]
    with pytest.raises(bl.BenchlibError, match="blink keeps its own title"):
        bl.grade("blink", table, data="val_answers.json", title="Mine")


def test_real_replies_that_were_read_by_their_first_letter_walk_to_the_score_of_the_authors_files(shared):
    folder = shared / "blink" / "eval" / "saved_outputs" / "GPT4o"
    for file in folder.glob("*.json"):
        rows = json.loads(file.read_text())["val"]
        lines = [logged(entry["idx"], entry["full_prediction"], entry["answer"]) for entry in rows]
        save(f"gpt/1_samples_blink_{file.stem.lower()}.jsonl", lines)
    steps = bl.outside.walk(bl.grade("blink", "gpt")).set_index("cause")
    assert steps.score.iloc[0] < 0.25 and steps.change["replies read differently"] > 0.3
    assert steps.score.iloc[-1] == pytest.approx(bl.score(bl.grade("blink", folder)).score.item())
