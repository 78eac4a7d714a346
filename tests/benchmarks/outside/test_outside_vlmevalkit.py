"""VLMEvalKit's result files, as `mcq` grades them."""

import json
from pathlib import Path

import pandas as pd
import pytest
from commands import benchlib_here, flags
from outside_files import FAILURE, moved, notes, row, save

import benchlib as bl
from benchlib.benchmarks import mcq

ROWS = [row(1, "B", hit=1), row(2, "It is a dog.", hit=0), row(3, "A", hit=0), row(4, FAILURE, hit=0)]


@pytest.mark.parametrize("suffix", [".xlsx", ".tsv", ".json"])
def test_each_format_gives_the_replies_their_questions_and_the_verdicts(suffix):
    frame = bl.grade("mcq", save(f"my_model_Pets_DEV_EN_openai_result{suffix}", ROWS)).sort_values("task_id")
    assert frame.status.tolist() == ["correct", "correct", "wrong", "not measured"]
    assert frame.their_score.tolist() == [1, 0, 0, 0]
    assert {*frame.model, *frame.data, *frame.category} == {"my_model", "Pets_DEV_EN", "pets"}
    assert moved(frame) == {"failed requests": ["4"], "replies read differently": ["2"]}


def test_a_file_without_verdicts_has_no_walk_but_the_score_as_the_tool_counts():
    frame = bl.grade("mcq", save("m_Pets.xlsx", [row(1, "B"), row(2, FAILURE)]))
    assert "their_score" not in frame
    assert list(bl.outside.remarks(frame)) == [
        "m, Pets: As the mean over questions, with failed requests as wrong, benchlib's score is 50.00."
    ]
    with pytest.raises(bl.BenchlibError, match="no `their_score`"):
        bl.outside.walk(frame)


@pytest.mark.parametrize(
    ("path", "model", "title"),
    [
        ("vila_13b_MMStar_openai_result.tsv", "vila_13b", "MMStar"),
        ("Qwen2_VL_MMBench_DEV_EN_V11_gpt-4o-mini_result.tsv", "Qwen2_VL", "MMBench_DEV_EN_V11"),
        ("my_qwen2_AI2D_TEST_exact_matching_result.tsv", "my_qwen2", "AI2D_TEST"),
        ("a_b/T2025/a_b_Odd_Set.tsv", "a_b", "Odd_Set"),
    ],
)
def test_the_model_and_the_set_are_named_by_the_file(path, model, title):
    frame = bl.grade("mcq", save(path, ROWS))
    assert (frame.model[0], frame.data[0]) == (model, title)


def test_the_names_can_be_given_and_the_set_is_never_called_blink():
    path = save("results.tsv", ROWS)
    done = benchlib_here("grade", "mcq", path, "--model", "mine", "--title", "Pets", "--out", "out")
    page = Path("out/report.html").read_text()
    assert "mine, Pets: from VLMEvalKit's 25.00 to benchlib's 66.67" in done.stdout
    assert "<h1>Pets: graded replies</h1>" in page and "BLINK" not in page + done.stdout
    with pytest.raises(bl.BenchlibError, match=r"are not BLINK's.*grade mcq"):
        bl.grade("blink", path)


def test_cells_stay_text_and_numbers_that_became_floats_are_read():
    rows = [
        row("007", "None", A="NA", B="None", C="=1+1"),
        row("008", "There are two.", A=1.0, B=2.0, C=None),
        row("009", "C", answer="C", C=None),  # the tool loses a choice that reads None
    ]
    for suffix in (".xlsx", ".tsv"):
        frame = bl.grade("mcq", save(f"m_Set{suffix}", rows))
        assert dict(zip(frame.task_id, frame.score, strict=True)) == {"007": 1, "008": 1, "009": 1}


def test_a_reply_that_fills_its_cell_or_ends_in_reasoning_is_truncated():
    rambling = ("Perhaps a dog, or maybe not. " * 2000)[:32767]
    rows = [
        row(1, rambling, hit=1),
        row(2, "<think>Maybe B", hit=1),
        row(3, "B", hit=1, thinking="It barks."),
    ]
    frame = bl.grade("mcq", save("m_Set_openai_result.xlsx", rows)).sort_values("task_id")
    assert frame.status.tolist() == ["truncated", "truncated", "correct"]
    assert frame.reasoning.iloc[2] == "It barks."
    assert sorted(moved(frame)["truncated replies"]) == ["1", "2"]


def test_their_score_includes_open_questions_and_each_split_has_its_walk():
    rows = [
        row(1, "B", hit=1, split="dev"),
        row(2, "A", hit=0, split="validation"),
        row(
            3, "12", "12", A="12", B="Other Answers", C=None, question_type="open", hit=1, split="validation"
        ),
    ]
    bl.grade("mcq", save("m_MMMU_DEV_VAL_openai_result.xlsx", rows), out="out")
    for frame in (bl.results("out"), bl.grade("mcq", "out")):
        steps = bl.outside.walk(frame).groupby("split").score
        assert steps.first().to_dict() == {"dev": 1, "validation": 0.5}
        assert steps.last().to_dict() == {"dev": 1, "validation": 0}
        assert moved(frame) == {"questions that only they score": ["3"]}


def test_rotated_copies_are_one_cluster_and_a_verdict_on_all_of_them_is_a_step():
    copies = [row(1, "B"), row(1_000_001, "B", "C", question="Which?", A="a hen", B="a cat", C="a dog")]
    frame = bl.grade("mcq", save("m_CCBench.xlsx", copies))
    assert set(frame.cluster) == {"1"} and mcq.all_right(frame).score.tolist() == [0]

    log = "Failed in Prefetching Rolling {}: Answer is C, Prediction is B, Pre-fetched is A. "
    judged = [row(1, "B", hit=0, log=log.format(1)), row(2, "A cat? No: B", hit=0, log=log.format(0))]
    frame = bl.grade("mcq", save("m_CCBench_openai_result.xlsx", judged))
    assert moved(frame) == {"other rotations": ["1"], "replies read differently": ["2"]}
    assert "To score them all, grade m_CCBench.xlsx" in notes(frame)


def test_data_gives_the_key_and_must_hold_the_same_questions():
    path = save("m_Set_openai_result.tsv", ROWS[:3])
    key = pd.DataFrame([row(1, "", "A"), row(2, ""), row(3, ""), row(9, "")]).drop(columns="prediction")
    key.to_csv("set.csv", index=False)
    frame = bl.grade("mcq", path, data="set.csv")
    assert moved(frame) == {"replies read differently": ["2"], "another answer key": ["1"]}
    assert "1 of 4 tasks are missing" in notes(frame)

    key.assign(question="What time is it?").to_csv("other.csv", index=False)
    with pytest.raises(bl.BenchlibError, match="answers other questions"):
        bl.grade("mcq", path, data="other.csv")


def test_a_folder_gives_each_set_once_and_passes_over_sets_of_other_kinds(caplog):
    save("m/T1/m_Pets.xlsx", [row(1, "B")])
    judged = save("m/T1/m_Pets_openai_result.xlsx", [row(1, "B", hit=1)])
    Path("m", judged.name).symlink_to(judged.resolve())
    save("m/m_Zoo.xlsx", [row(1, "A")])
    save("m/m_Zoo_acc.csv", [{"split": "none", "Overall": 0.25}])
    save("m/m_MME.xlsx", [{"index": 1, "question": "Is it red?", "answer": "Yes", "prediction": "Yes"}])
    done = benchlib_here("grade", "mcq", "m", "--json")
    by_title = {run["title"]: run for run in json.loads(done.stdout)}
    assert {title: run.get("their_score") for title, run in by_title.items()} == {"Pets": 1, "Zoo": None}
    assert by_title["Zoo"]["remarks"][-1] == "m, Zoo: The _acc.csv of VLMEvalKit reports 25.00."
    assert "m_MME.xlsx: only 0 of its 1 questions are multiple choice" in caplog.text


def test_a_faulty_row_of_the_tools_is_left_out_and_named():
    frame = bl.grade("mcq", save("m_Set.tsv", [row(1, "B"), row(2, "B"), row(3, "B", "Q")]))
    assert len(frame) == 2 and "m_Set.tsv, row 4: the answer 'Q'" in notes(frame)


def test_cv_bench_is_averaged_over_its_sources_under_any_name():
    rows = [row(1, "B", source="COCO"), row(2, "A", source="ADE20K"), row(3, "A", source="ADE20K")]
    [remark] = bl.outside.remarks(bl.grade("mcq", pd.DataFrame(rows)))
    assert "the mean of each source's mean" in remark and remark.endswith("score is 50.00.")


def test_the_file_of_scores_points_to_that_of_replies():
    with pytest.raises(bl.BenchlibError, match=r"holds only scores.*\.xlsx"):
        bl.grade("mcq", save("m_Set_acc.csv", [{"split": "none", "Overall": 0.5}]))


def test_replies_to_two_of_mmmus_splits_find_their_questions_and_can_be_graded_again(shared):
    data = shared / "mmmu" / "Finance"
    tasks = [bl.load("mcq", data, split=split, limit=1)[0] for split in ("dev", "validation")]
    rows = [
        {"index": number, "id": task.id, "question": task.fields["question"], "prediction": task.reference}
        for number, task in enumerate(tasks)
    ]
    bl.grade("mcq", save("m_MMMU_DEV_VAL.tsv", rows), data=data, out="out")
    for frame in (bl.results("out"), bl.grade("mcq", "out", data=data)):
        assert dict(zip(frame.task_id, frame.score, strict=True)) == {task.id: 1 for task in tasks}


@pytest.fixture
def real(shared):
    return shared / "other_tools" / "vlmevalkit"


def test_the_real_mmmu_file_imports_whole(real):
    frame = bl.grade("mcq", real / "qwen_chat_MMMU_DEV_VAL.xlsx")
    assert frame.score.count() == len(frame) == 988 and "Left out: 62 questions" in notes(frame)
    assert [remark[-6:] for remark in bl.outside.remarks(frame)] == ["27.66.", "34.59."]


def test_the_real_cv_bench_file_is_within_a_point_of_the_tools_figure(real):
    frame = bl.grade("mcq", real / "gpt-4.1-2025-04-14_CV-Bench-2D.xlsx")
    theirs = pd.read_csv(real / "gpt-4.1-2025-04-14_CV-Bench-2D_acc.csv").Overall.item()
    ours = frame.groupby("source").score.mean().mean()
    assert frame.score.count() == 1438 and ours == pytest.approx(theirs, abs=0.01)
    assert [remark[-6:] for remark in bl.outside.remarks(frame)] == ["78.87.", "78.87."]


def test_the_real_mmstar_file_gives_the_tools_figure_and_the_walk_all_of_the_difference(real):
    path = real / "vila_13b_MMStar_openai_result.xlsx"
    frame = bl.grade("mcq", path)
    theirs, ours = 664 / 1500, bl.score(frame).score.item()
    assert round(100 * ours, 2) == 44.33
    steps = bl.outside.walk(frame)
    assert frame.score.count() == 1500 and frame.their_score.mean() == theirs == steps.score.iloc[0]
    assert theirs + steps.change.sum() == pytest.approx(ours, abs=1e-12)
    assert moved(frame) == {
        "replies read differently": frame.task_id[frame.score != frame.their_score].tolist()
    }


def test_mmvp_is_counted_by_pairs_as_the_tool_does():
    rows = [row(number, said, hit=int(said == "B")) for number, said in enumerate("BBBAABBB", 1)]
    steps = bl.outside.walk(bl.grade("mcq", save("m_MMVP_openai_result.tsv", rows)))
    assert steps.score.iloc[[0, -1]].tolist() == [0.5, 0.75] and steps.change.iloc[-1] == 0.25
    [remark] = bl.outside.remarks(bl.grade("mcq", save("m_MMVP.tsv", pd.DataFrame(rows).drop(columns="hit"))))
    assert "pairs with both right" in remark and "benchlib's score is 50.00" in remark


def test_a_file_of_scores_whose_categories_differ_by_a_tab_gives_its_overall():
    save("m_Set_acc.csv", [{"split": "none", "Overall": 0.25, "maps": 0, "maps\t": 0.5}])
    _, remark = bl.outside.remarks(bl.grade("mcq", save("m_Set.tsv", [row(1, "B")])))
    assert remark.endswith("reports 25.00.")


def test_the_headline_of_a_real_file_with_rotated_copies_needs_all_of_them_right(shared):
    path = shared / "rotated" / "vila_13b_CCBench.xlsx"
    [run] = json.loads(benchlib_here("grade", "mcq", path, "--json", "--out", "out").stdout)
    assert run["tasks"] == 510 and run["score"] == pytest.approx(0.2333, abs=0.01)
    assert set(bl.results("out").copy_of.value_counts()) == {4}
    assert pd.read_csv("out/tables/scores.csv").tasks.item() == 510


@pytest.mark.slow
def test_a_run_on_a_files_own_rotated_copies_needs_all_of_them_right(server):
    server.answer = lambda body: "B"
    rows = [row(1, ""), row(1_000_001, "", "C", A="a hen", B="a cat", C="a dog"), row(2, "")]
    pd.DataFrame(rows).drop(columns="prediction").to_csv("set.tsv", sep="\t", index=False)
    shown = benchlib_here("run", "mcq", *flags(model="openai:m", data="set.tsv"), "--out", "run").stdout
    assert "50.0" in shown.splitlines()[0]
    assert pd.read_csv("run/tables/scores.csv").tasks.item() == 2
