"""Labels beside a run, and the notebook `failures`: with a loopback model, and by hand in JupyterLab."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from commands import run_notebook
from lab import command, jupyter_lab
from loopback import error, images_of, prompt_of
from tiny import direct, tiny

import benchlib as bl
from benchlib import files, labelling

HOSTILE = '=1+1, "<img src=x onerror=window.hacked=1>"\nsecond line'


def wrong(text="?", **options):
    return bl.run(direct, tiny(3), bl.Model(text, function=lambda prompt, images: text), out="run", **options)


def test_each_labeller_has_one_label_and_it_survives_a_rerun():
    first = wrong().iloc[0]
    labelling.add(first, "code", "Zoë", "person")
    labelling.add(first, "topology", "openai:m", "model", HOSTILE)
    labelling.add(first, "format", "Zoë", "person", "None")
    labels = labelling.read(wrong())
    assert labels[["task_id", "score", "kind", "by", "source", "note"]].values.tolist() == [
        ["t0", 0, "topology", "openai:m", "model", HOSTILE],
        ["t0", 0, "format", "Zoë", "person", "None"],
    ]
    assert pd.read_csv("run/labels.csv").note[0].startswith("'=")


def test_a_label_is_never_given_to_another_reply(caplog):
    labelling.add(wrong().iloc[0], "code", "me", "person")
    kept = Path("run/labels.csv").read_bytes()
    other = wrong("!", fresh=True)
    assert Path(".earlier/run/labels.csv").read_bytes() == kept
    Path("run/labels.csv").write_bytes(kept)
    assert labelling.read(other).empty and "left out 1 label" in caplog.text


def test_a_file_as_a_person_types_it_is_read_and_kept():
    frame = wrong()
    Path("run/labels.csv").write_text(
        "My labels\nTask ID;Kind;By;Sure\nt1; Topology ;me;very\n;;;\nt9;code;me;\n"
    )
    labelling.add(frame.iloc[2], "code", "me", "person")
    assert labelling.read(frame)[["task_id", "kind", "source"]].values.tolist() == [
        ["t1", "topology", "person"],
        ["t2", "code", "person"],
    ]
    assert "very" in Path("run/labels.csv").read_text() and "t9" in Path("run/labels.csv").read_text()


@pytest.mark.slow
def test_a_model_labels_descriptions_and_is_compared_with_a_person(server):
    server.answer = lambda body: "A wrong rule." if images_of(body) else "No code."
    run = run_notebook("v2t2c", model="openai:m", ids="s1,s2,s3,s4,s5")
    assert "None is labelled yet" in (run_notebook("failures", run=run) / "finding.txt").read_text()
    for row in bl.results(run).head(2).itertuples():
        labelling.add(row, "topology", "me", "person")

    said = [
        "No arrow.\n**Kind:** Topology.",
        "Kind: code",
        "Kind: code (a slip)",
        "Kind: code or format",
        error(413),
    ]
    tasks = bl.load("humaneval-v", ids="s1,s2,s3,s4,s5").tasks
    server.answer = lambda body: next(
        one for task, one in zip(tasks, said, strict=True) if task.reference in prompt_of(body)
    )
    folder = run_notebook("failures", run=run, model="openai:judge")
    prompt = prompt_of(server.requests[-1])
    assert "The model's description:\nA wrong rule." in prompt and "lacks or gets wrong" in prompt
    assert any(task.fields["ground_truth_diagram_description"] in prompt for task in tasks)
    labels = labelling.read(bl.results(run)).query("source == 'model'")
    assert dict(zip(labels.task_id, labels.kind, strict=True)) == {
        "s1": "topology",
        "s2": "code",
        "s3": "code",
    }
    finding = (folder / "finding.txt").read_text()
    assert "openai:judge (model): code, in 67%" in finding and "agree on 50%" in finding
    assert "gave no kind for 2 failures" in (folder / "report.html").read_text()
    assert (folder / "charts/kinds.png").exists()


@pytest.mark.slow
def test_real_failures_are_labelled_in_jupyterlab_and_kept_over_a_restart(browser, shared, tmp_path):
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)
    data = shared / "humaneval_v"
    frame = bl.grade("humaneval-v", data / "mimo-v2.5_V2C_sample_1.json", data=data / "hub", out="runs/mimo")
    shutil.copy(files.shipped("notebooks", "failures.ipynb"), tmp_path)
    page = browser.new_page(viewport={"width": 1000, "height": 9000})
    page.set_default_timeout(120_000)
    with jupyter_lab(tmp_path) as address:
        page.goto(address % "failures.ipynb")
        page.get_by_text("| Idle").wait_for()
        command(page, "notebook:run-all-cells")
        for number, kind in enumerate(["code", "topology", "code", "dynamic pattern"]):
            expect(
                page.locator(".widget-label", has_text=f"no label. Labels by me: {number}.")
            ).to_be_attached()
            page.get_by_label("Note", exact=True).fill(f"note {number}")
            page.get_by_role("button", name=kind, exact=True).click()
        expect(page.locator(".widget-label", has_text="Labels by me: 4.")).to_be_attached()
        page.evaluate("async () => { await jupyterapp.shell.currentWidget.sessionContext.restartKernel() }")
        command(page, "notebook:run-all-cells")
        expect(page.locator(".finding", has_text="Commonest by me (person): code, in 50%")).to_be_attached()
        expect(page.locator(".widget-label", has_text="of 4: code. Labels by me: 4.")).to_be_attached()
        expect(page.get_by_label("Note", exact=True)).to_have_value("note 0")
        page.close()
    assert set(labelling.read(frame).task_id) == set(frame.task_id[frame.score == 0])
