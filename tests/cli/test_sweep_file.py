"""Sweep files: what they mean, and how their mistakes are told."""

from pathlib import Path

import pytest
from sweeps import notebook

from benchlib.cli.sweep import read as read_sweep
from benchlib.core import BenchlibError

HEAD = "report: none\ngrid:\n  notebook: tiny.ipynb\n"


def read(text, *pairs, encoding="utf-8"):
    notebook()
    Path("s.yaml").write_text(text, encoding)
    return read_sweep("s.yaml", pairs)


def jobs(sweep):
    return sweep[1]


def values(sweep, name):
    return [job.values.get(name) for job in jobs(sweep)]


def test_values_are_read_by_their_parameters_types():
    text = HEAD + '  label: [000000, no, 1.10, "null", 12:30]\nparameters:\n  colors: 000000\n  cot: no\n'
    sweep = read(
        (text + "  samples: 010  # not octal, nor #ff0000\n").replace("\n", "\r\n"), encoding="utf-16"
    )
    assert values(sweep, "label") == ["000000", "no", "1.10", "null", "12:30"]
    first = jobs(sweep)[0].values
    assert (first["colors"], first["cot"], first["samples"]) == (["000000"], False, 10)
    assert values(read(HEAD + '  colors: [["#ff0000", gray], blue]'), "colors") == [
        ["#ff0000", "gray"],
        ["blue"],
    ]


def test_a_mapping_holds_parameters_unless_the_parameter_takes_one():
    sweep = read(
        HEAD + "  variant: [{}, {cot: true, limit: 2}, {cot: false}]\n"
        "  options: {effort: no, top_k: 5, penalty: 1e-2, think: False}\nparameters: {limit: 4}"
    )
    assert [job.label for job in jobs(sweep)] == ["tiny limit=4", "tiny limit=2 cot=True"]  # not the third
    assert values(sweep, "options")[0] == {"effort": "no", "top_k": 5, "penalty": 0.01, "think": False}


def test_folders_stay_when_the_grid_grows_and_flags_replace_values():
    small = read(HEAD + "  model: openai:a")
    text = HEAD + "  model: [openai:a]\n  v: [{}, {coder: openai:c}]\n  samples: [1, 6]\n  concurrency: 9"
    folders = [job.out for job in jobs(read(text))]
    assert folders[0] == jobs(small)[0].out
    assert len(set(folders)) == 4
    changed = read(text, ("coder", "openai:x"), ("coder", "openai:y"), ("samples", "2"), ("limit", "1"))
    assert values(changed, "coder") == [None, "openai:x", "openai:y"]
    assert (values(changed, "samples"), values(changed, "limit")) == ([2] * 3, [1] * 3)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("  colors: #ff0000", 'line 4: YAML reads #ff0000 as a comment. Write "#ff0000"'),
        ("  colors: [red,\n    #808080,\n    blue]", "line 5: YAML reads #808080"),
        ("  colors: [red, #808080]", "line 4: YAML reads #808080"),
        ("  limit:\n  cot: true", "line 4: a value is missing"),
        ("  limit: 1\n  limit: 2", "line 5: limit is given twice"),
        ("  limit: []", "the grid has 0 jobs"),
        ("  limit: [1, many]", "line 4: The parameter limit must be a whole number"),
        ("  limit: 1\n  v: [{limit: 2}]", "line 5: two axes of the grid set limit"),
        ("  sample: 6", "line 4: Unknown parameter 'sample'. Did you mean 'samples'"),
        ("  out: [a, b]", "line 4: the sweep names each job's folder"),
        ("  limit: [1", "not valid YAML"),
        ("  limit: &a [*a]", "it holds itself"),
        ("  limit: " + "[" * 600, "too deep"),
        (
            "  limit: [&a0 [1], " + ", ".join(f"&a{n + 1} [*a{n}, *a{n}]" for n in range(40)) + "]",
            "line 4: beyond the limit of 100,000 values",
        ),
        ("  options: {api_key: abc}", "line 4: keys belong in environment variables"),
        ("  label: sk-secret-0123456789", "line 4: this holds a key"),
        ("parameters: {model: [openai:a, openai:b]}", "line 4: The parameter model must be text"),
        ("budgt: {requests: 5}", "line 4: Unknown entry of s.yaml 'budgt'. Did you mean 'budget'"),
        ("budget: 5", "line 4: budget: Input should be a valid dictionary"),
        ("budget: {tokens: -1}", "line 4: tokens must be a number from 0 up"),
        ("parallel: 0", "line 4: parallel: Input should be greater than 0"),
        ("prices:\n  openai:a: {input: 1}", "line 5: a price needs both"),
        ("prices:\n  openai:a: {input: $1, output: 2}", "line 5: input must be a number"),
    ],
    ids=lambda text: text.strip()[:30],
)
def test_a_mistake_is_told_with_its_line(text, told, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-0123456789")
    with pytest.raises(BenchlibError, match=r"^s\.yaml") as error:
        read(HEAD + text)
    assert told in str(error.value)
    assert "sk-secret" not in str(error.value)


@pytest.mark.parametrize(("name", "count"), [("humaneval_v", 10), ("blink_ablations", 4)])
def test_shipped_sweeps_fit_the_notebooks_and_name_no_hosted_model(name, count):
    entries, _, report = sweep = read_sweep(name)
    assert len(jobs(sweep)) == count
    assert all(model.kind == "local" for job in jobs(sweep) for model in job.models)
    assert (report.path.stem, report.out) == ("compare", entries.out / "compare")


def test_system_prompts_are_an_axis_and_streaming_is_no_other_job():
    long = "Answer as briefly as you can, with no explanation at all, and in "
    head = "report: none\ngrid:\n  notebook: v2c\n"
    sweep = read(f'{head}  system: [null, "{long}English", "{long}French"]\n  options: {{stream: true}}')
    assert values(sweep, "system") == [None, f"{long}English", f"{long}French"]
    assert values(sweep, "options") == [{"stream": True}] * 3
    assert len(jobs(sweep)) == 3
    assert jobs(sweep)[0].out == jobs(read(head))[0].out
    assert values(read(f"{head}parameters:\n  system: |\n    One.\n    Two."), "system") == ["One.\nTwo."]


def test_checkpoints_are_an_axis_and_a_report_that_needs_no_prices():
    page = Path(__file__).parents[2].joinpath("docs", "sweeps.md").read_text()
    example = page.split("```yaml\n")[2].partition("```")[0]
    sweep = read(example + "prices: {openai:mine-1000: {input: 1, output: 2}}")
    assert values(sweep, "tags") == [{"step": 1000}, {"step": 4000}]
    assert sweep[2].path.stem == "checkpoints"


def test_a_jobs_folder_has_the_name_that_stored_sweeps_have():
    sweep = read(HEAD + "  v: [{}, {cot: true, limit: 2, coder: openai:c, label: x, concurrency: 9}]")
    assert [job.out.name for job in jobs(sweep)] == [
        "tiny-openai-m-60421ca0",
        "tiny-openai-m-cot-limit-2-coder-fb1844ed",
    ]
