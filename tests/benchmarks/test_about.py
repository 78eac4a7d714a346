"""What each benchmark's package says about itself."""

import inspect

import pandas as pd
import pytest

from benchlib import benchmarks


@pytest.mark.parametrize("name", benchmarks.NAMES)
def test_a_shipped_benchmark_gives_its_title_paper_and_rules(name):
    about, package = benchmarks.about(name), benchmarks.module(name)
    assert about.title.lower() == name
    assert bool(about.paper) != about.any_set
    defaults = inspect.signature(package.load).parameters
    rules = {rule: defaults[rule].default for rule in package.RULES}
    bench = package.load(limit=1)
    assert package.build(bench.tasks, bench.source, bench.prompts, **rules).rules == bench.rules
    assert set(bench.rules) <= set(package.RULES)


def test_a_users_own_benchmark_has_only_its_name():
    assert benchmarks.about("mine") == benchmarks.About(title="mine")
    assert benchmarks.remarks(pd.DataFrame({"benchmark": ["mine"]})) == []
