"""Short answers: the metrics, reading a reply, sets, and other tools' files."""

import json
from pathlib import Path

import pandas as pd
import pytest
from commands import benchlib_here, run_notebook
from loopback import images_of, prompt_of

import benchlib as bl
from benchlib import files
from benchlib.benchmarks import vqa


def graded(reply, key, question="What is it?", finish=None, **rules):
    row = {"id": 1, "question": question, "answer": key, "reply": reply, "finish": finish}
    return bl.grade("vqa", pd.DataFrame([row]), **rules).iloc[0]


def ten(matches, answer="cat"):
    return [answer] * matches + ["other"] * (10 - matches)


@pytest.mark.parametrize(
    ("metric", "reply", "key", "score"),
    [
        ("exact", " New  YORK", "new york", 1),
        ("exact", "b", "['a', 'b']", 1),
        ("exact", "-1", "-1", 1),
        ("relaxed", "105", "100", 1),
        ("relaxed", "105.1", "100", 0),
        ("relaxed", "100", "105.1", 1),
        ("relaxed", "0.0", "0", 0),
        ("relaxed", "50%", "0.5", 1),
        ("relaxed", "50%", "50", 0),
        ("relaxed", "1,000", "1000", 0),
        ("relaxed", "2010", "2019", 1),
        ("relaxed", "Yes.", "yes", 0),
        ("relaxed", "2003", "[2003, 2004]", 0),
        ("relaxed", "[2003, 2004]", "[2003, 2004]", 1),
        ("anls", "abXY", "abcd", 0.5),
        ("anls", "aXYZ", "abcd", 0),
        ("anls", "abc", ["zzz", "ABCD"], 0.75),
        *[("vqa", "The Cat.", ten(n), score) for n, score in enumerate([0, 0.3, 0.6, 0.9, 1, 1])],
        ("vqa", "Two", ten(10, "2"), 1),
        ("vqa", "dont", ten(4, "don't"), 1),
        ("vqa", "1,000", ten(4, "1000"), 1),
        ("vqa", "coca-cola", ten(4, "coca cola"), 1),
        ("vqa", "15", ten(4, "1.5"), 0),
        ("vqa", "cat", [{"answer": one} for one in ten(2)], 0.6),
    ],
)
def test_the_official_rules(metric, reply, key, score):
    assert graded(reply, key, metric=metric, protocol="upstream").score == pytest.approx(score)


@pytest.mark.parametrize(
    ("reply", "key", "score"),
    [
        ("Yes.", "Yes", 1),
        ("No, the bar is 31.", "No", 1),
        ("No, the bar is 31.", "31", 0),
        ("Yes, it seems so. But then the answer is no.", "Yes", 0),
        ("The highest value is France.", "France", 1),
        ("**France** leads.", "France", 1),
        ("There are three bars.", "3", 1),
        ("In 2019 it sold 1,200 cars.", "1200", 1),
        ("In 2019 it sold 1,200 cars.", "2019", 0),
        ("2019 is higher.", "2019", 1),
        ("The larger one has 42 seats.", "42", 1),
        ("11.\n\nThe red bar is the second of 4.", "11", 1),
        ("11\n\nWait, the answer is 12.", "11", 0),
        ("About 15%", "15", 1),
        ("It fell to −4.", "4", 0),
        ("A is 10 and B is 32.\n\n**Final answer:** 42\n\nHope that helps!", "42", 1),
        ("A is 10 and B is 32.\nAnswer:\n42", "32", 0),
        (r"So $\boxed{42}$.", "42", 1),
        ("<think>Maybe 7.</think>8", "7", 0),
        ("<answer>U.S.</answer>", "U.S.", 1),
        ('{"answer": "Peru"}', "Peru", 1),
        ("It is 3 or 4.", "4", 0),
        ("It is not 5.", "5", 0),
        ("More than 5", "5", 0),
        ("I see 3, 4 and 5", "5", 0),
        ("The answer is love", "The Answer Is Love", 1),
        ("Error", "error", 1),
    ],
)
def test_the_kit_reads_the_answer_out_and_gains_nothing_by_luck(reply, key, score):
    assert graded(reply, key, "How was it in 2019?").score == score


@pytest.mark.parametrize(
    ("reply", "finish", "status"),
    [
        ("The first bar is 5", "length", "truncated"),
        ("Answer: 5\nThat is because", "length", "correct"),
        ("5\n\nThat is because", "length", "correct"),
        ("5", "refusal", "refused"),
        (" ", None, "no answer"),
        ("Failed to obtain answer via API.", None, "not measured"),
    ],
)
def test_replies_without_an_answer(reply, finish, status):
    assert graded(reply, "5", finish=finish).status == status


def test_a_key_among_other_words_is_told():
    frame = pd.DataFrame([graded("France has the most.", "France"), graded("Spain", "France")])
    assert frame.score.tolist() == [0, 0] and vqa.remarks(frame)[0].startswith("1 reply scored 0")


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("m_ChartQA_TEST", "relaxed"),
        ("m_ChartQAPro", "exact"),
        ("docvqa-tuned_InfoVQA_VAL", "anls"),
        ("mine", "exact"),
    ],
)
def test_the_metric_is_the_sets_own_or_exact_and_is_told(name, metric):
    Path(f"{name}.csv").write_text("A title\nIndex;Question;Answer;Prediction\n1;How many?;100;99\n")
    printed = benchlib_here("grade", "vqa", f"{name}.csv", "--out", "run").stdout
    assert f"The metric is {metric}." in printed and set(bl.results("run").metric) == {metric}
    [again] = json.loads(benchlib_here("grade", "vqa", "run", "--metric", "RELAXED", "--json").stdout)
    assert again["score"] == 1 and sum("The metric is" in note for note in again["notes"]) == 1


@pytest.mark.parametrize(
    ("rules", "told"),
    [({"metric": "anl"}, "anls"), ({"metric": "judge"}, "needs a model"), ({"metric": "vqa"}, "ten")],
)
def test_a_metric_that_cannot_apply_is_refused(rules, told):
    with pytest.raises(bl.BenchlibError, match=told):
        bl.load("vqa", **rules)


def test_a_judge_is_asked_only_what_rules_cannot_tell(server):
    verdicts = {"a dozen": "YES", "some": "No.", "odd": "Who knows?"}
    server.answer = lambda body: verdicts[prompt_of(body).split("<reply>\n")[1].split("\n")[0]]
    table = pd.DataFrame(
        {"id": range(4), "question": "How many?", "answer": "12", "reply": ["12", *verdicts]}
    )
    frame = bl.grade("vqa", table, judge="openai:j")
    assert (
        frame.status.tolist() == ["correct", "correct", "wrong", "not measured"] and len(server.requests) == 3
    )


def test_mcq_and_vqa_share_out_a_mixed_set():
    Path("mixed.csv").write_text(
        "id,question,A,B,answer\n1,Red?,yes,no,A\n2,Blue?,yes,no,B\n3,Sum?,,,7\n4,Who?,,,?\n"
    )
    choices, short = bl.load("mcq", "mixed.csv"), bl.load("vqa", "mixed.csv")
    assert [task.id for task in choices] == ["1", "2"] and "use vqa" in " ".join(choices.notes)
    assert [(task.id, task.reference) for task in short] == [("3", "7"), ("4", None)]
    assert "2 questions with choices" in " ".join(short.notes) and short.grade(short["4"], "Me").score is None
    Path("replies.csv").write_text("id,reply\n3,It is 7.\n")
    assert bl.grade("vqa", "replies.csv", data="mixed.csv").score.tolist() == [1]
    with pytest.raises(bl.BenchlibError, match="use vqa"):
        bl.load("mcq", files.shipped("data", "vqa", "starter"))


def test_a_question_that_lists_its_choices_is_no_short_answer():
    with pytest.raises(bl.BenchlibError, match="no short answers"):
        graded("B. no", "B", "Red? Options: A: yes, B: no")


def test_docvqas_ids_and_a_log_of_lmms_eval():
    Path("doc.json").write_text('[{"questionId": 57, "question": "Who?", "answers": ["Al", "Alan"]}]')
    assert bl.grade("vqa", pd.DataFrame([{"questionId": 57, "reply": "alan"}]), data="doc.json").score[0] == 1
    line = {
        "doc_id": 0,
        "doc": {"question": "What?", "answers": ten(2)},
        "target": "answer",
        "resps": [["Cat"]],
    }
    Path("1_samples_textvqa_val.jsonl").write_text(json.dumps(line))
    assert bl.grade("vqa", "1_samples_textvqa_val.jsonl").score.tolist() == [0.6]


def test_the_real_replies_get_their_official_scores(shared):
    def scores(name):
        frame = bl.grade("vqa", shared / "open_replies" / name, protocol="upstream")
        return frame.set_index("task_id").score

    assert scores("vila_13b_ChartQA_TEST.xlsx").mean() == pytest.approx(0.5856)
    assert scores("vila_13b_TextVQA_VAL.xlsx").mean() == pytest.approx(0.61028)
    official = json.loads((shared / "open_replies/docvqa_anls.json").read_text())
    assert scores("docvqa_replies.json").to_dict() == pytest.approx(official)


def test_questions_on_one_chart_are_a_cluster(shared):
    bench = bl.load("vqa", shared / "chartqa")
    assert (len(bench), len({task.cluster for task in bench}), bench.rules["metric"]) == (100, 46, "relaxed")


@pytest.mark.slow
def test_the_notebook_diagnose_and_compare(server):
    tasks = bl.load("vqa").tasks

    def answer(body):
        """It needs the facts as text, and from a picture it can only tell the tallest bar of the first chart."""
        known = [task for task in tasks if task.fields["question"] in prompt_of(body)]
        told = [task for task in known if task.fields["facts"] in prompt_of(body)]
        return f"It is {told[0].reference}." if told else tasks[1].reference * len(images_of(body)) or "?"

    server.answer = answer
    folder = run_notebook("vqa", model="openai:m", no_image="true")
    lucky = sum(task.reference == tasks[1].reference for task in tasks)
    assert bl.results(folder).groupby("experiment").score.sum().to_dict() == {"vqa": lucky, "vqa_no_image": 0}
    assert "The metric is exact" in (folder / "report.html").read_text()
    diagnosed = run_notebook("diagnose", benchmark="vqa", model="openai:other", metric="exact")
    assert "It mainly fails to see." in (diagnosed / "finding.txt").read_text()
    assert "Bar charts" in (run_notebook("compare", runs="runs") / "report.html").read_text()
