"""Nothing that a release offered has gone. See README.md."""

import json
from pathlib import Path

import pytest
import surface

import benchlib as bl
from benchlib import stats

WITHDRAWN = {"benchlib.asking.Session.overseer is gone"}  # a watcher is passed to the run instead
# The flag takes that model still, but it is too weak to show either of the demo's findings.
WITHDRAWN |= {"command demo --model: default local:HuggingFaceTB/SmolVLM-256M-Instruct is gone"}
HEAVY = {"benchlib.models.generation": "torch", "benchlib.sweep.cluster": "distributed"}  # and what they load


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.json")), ids=lambda path: path.stem)
def offered(request):
    return json.loads(request.param.read_bytes())


def check_modules(offered, paths):
    lost = set()
    for path in paths:
        lost.update(surface.lost_names(path, offered["modules"][path]))
    if lost - WITHDRAWN:
        pytest.fail("\n".join(sorted(lost - WITHDRAWN)), pytrace=False)


def test_modules_names_and_arguments(offered):
    check_modules(offered, [path for path in offered["modules"] if path not in HEAVY])


@pytest.mark.slow
@pytest.mark.parametrize("path", HEAVY)
def test_the_modules_of_the_extras(offered, path):
    pytest.importorskip(HEAVY[path])
    check_modules(offered, [path])


def test_the_package_exports_the_same_names(offered):
    assert set(offered["modules"]["benchlib"]) <= set(bl.__all__)


def test_commands_and_flags(offered):
    commands = surface.commands()
    assert set(surface.lost_facts("command", offered["commands"], commands)) <= WITHDRAWN
    for command, old in offered["commands"].items():
        added = {name: facts for name, facts in commands[command].items() if name not in old}
        assert all("optional" in facts for facts in added.values()), added


def test_notebook_parameters(offered):
    today = {name: surface.parameters(name) for name in offered["notebooks"]}
    assert surface.lost_facts("notebook", offered["notebooks"], today) == []


def test_columns_and_stored_fields(offered):
    assert surface.lost_facts("columns", offered["columns"], surface.columns("run")) == []


def test_a_removal_is_noticed(offered, monkeypatch):
    monkeypatch.delattr(stats, "pass_at_k")
    monkeypatch.delattr(bl.Benchmark, "require")
    monkeypatch.delitem(surface.cli.commands, "doctor")
    modules = offered["modules"]
    assert surface.lost_names("benchlib.nowhere", {}) == ["benchlib.nowhere is gone"]
    assert "benchlib.stats.pass_at_k is gone" in surface.lost_names(
        "benchlib.stats", modules["benchlib.stats"]
    )
    assert "benchlib.Benchmark.require is gone" in surface.lost_names(
        "benchlib", {"Benchmark": modules["benchlib"]["Benchmark"]}
    )
    assert "cli: doctor is gone" in surface.lost_facts("cli", offered["commands"], surface.commands())
    assert surface.lost_facts("v2c", {"cot": ["default False"]}, {"cot": ["default True"]})


@pytest.mark.parametrize(
    ("new", "compatible"),
    [
        ("(a, b=1, *, c=..., **rest)", True),
        ("(a=0, b=1, d=2, *, e=3, c=None, **options)", True),
        ("(a, *, c=..., **rest)", False),
        ("(x, b=1, *, c=..., **rest)", False),
        ("(a, d=2, b=1, *, c=..., **rest)", False),
        ("(a, *, b=1, c=..., **rest)", False),
        ("(a, /, b=1, *, c=..., **rest)", False),
        ("(a, b=2, *, c=..., **rest)", False),
        ("(a, b=1, *, c, **rest)", False),
        ("(a, b=1, *, d, c=..., **rest)", False),
        ("(a, b=1, *, c=...)", False),
    ],
)
def test_only_optional_arguments_may_be_added(new, compatible):
    assert surface.accepts_old_calls("(a, b=1, *, c=..., **rest)", new) == compatible
