"""A user's test script: run as its author meant it, refused at loading, or not measured."""

import json
import shutil
from pathlib import Path

import pytest
from code_samples import RIGHT, TESTS, WRONG, doing, fence, grade

import benchlib as bl
from benchlib import files

PICTURE = str(files.shipped("data", "blinkcode", "starter", "images", "SVG_s1.png"))
HOLDS = "solution([2, 3]) == 5"
CASE = (
    f"import unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n        self.assertTrue({HOLDS})\n"
)
MAIN = "if __name__ == '__main__':\n    "


def scripts(**named):
    return pytest.mark.parametrize("tests", named.values(), ids=named)


def grader(tests, protocol="kit", name="humaneval-v"):
    """Loads a task with these tests, and returns a function that grades code."""
    record = {
        "id": "t",
        "image": shutil.copy(PICTURE, "a.png"),
        "signature": "def solution(xs):",
        "tests": tests,
    }
    if name == "blinkcode":
        record |= {"type": "MBPP-V", "function_name": "solution(xs)", "evaluation_function": tests}
    Path("own.jsonl").write_text(json.dumps(record))
    bench = bl.load(name, "own.jsonl", protocol=protocol)
    return lambda code: bench.grade(bench[0], fence(code))


@scripts(
    pytest_function=f"N = 1\ndef test_a():\n    assert {HOLDS}",
    beside_a_smoke_test=f"solution([])\ndef test_a():\n    assert {HOLDS}",
    check="assert callable(solution)\ndef check(candidate):\n    assert candidate([2, 3]) == 5",
    main_guard=f"def main():\n    assert {HOLDS}\n{MAIN}main()",
    unittest_main=f"{CASE}{MAIN}unittest.main()",
    unittest_no_exit=f"{CASE}unittest.main(argv=[''], exit=False)",
    unittest_runner=f"{CASE}unittest.TextTestRunner().run(unittest.defaultTestLoader.loadTestsFromTestCase(T))",
    subtest=CASE.replace("self.assertTrue", "with self.subTest(): self.assertTrue") + "N = 1",
    exit_code=f"import sys\nsys.exit(0 if {HOLDS} else 1)",
    exit_at_the_end=f"import sys\nassert {HOLDS}\nsys.exit()",
    unused_helper=f"def check(a, b):\n    assert a == b\nassert {HOLDS}",
    long_result=f"assert {HOLDS}\nprint(solution([10**5000]))",
)
def test_scripts_run_as_they_were_meant(tests):
    run = grader(tests)
    assert (run(RIGHT).status, run(WRONG).status) == ("correct", "wrong"), run(RIGHT).detail


@pytest.mark.slow
def test_pytest_main():
    run = grader(f"import pytest, sys\ndef test_a():\n    assert {HOLDS}\nsys.exit(pytest.main([__file__]))")
    assert (run(RIGHT).status, run(WRONG).status) == ("correct", "wrong")


@scripts(
    comment=f"pass  # assert {HOLDS}",
    never_called=f"N = 1\ndef main():\n    assert {HOLDS}",
    parametrized="import pytest\nN = 1\n@pytest.mark.parametrize('x', [1])\ndef test_a(x):\n    assert solution([x])",
    pytest_class=f"N = 1\nclass TestA:\n    def test_a(self):\n        assert {HOLDS}",
    coroutine=f"N = 1\nasync def test_a():\n    assert {HOLDS}",
    own_solution=f"{RIGHT}\nassert {HOLDS}",
    imported=f"from answer import solution\nassert {HOLDS}",
    only_prints=f"print({HOLDS})",
)
def test_scripts_that_test_nothing_are_refused(tests):
    with pytest.raises(bl.BenchlibError, match="the tests"):
        grader(tests)


@scripts(
    empty_loop=f"for _ in []:\n    assert {HOLDS}",
    early_exit=f"import sys\nsys.exit(0)\nassert {HOLDS}",
    typo="def test():\n    assert solution([2, 3]) == expectd\ntest()",
    caught_typo=TESTS.replace("solution(xs)", "solution(sx)"),
    missing_import=f"def test():\n    assert {HOLDS}\n    import helpers_of_mine\ntest()",
    forgotten_import="assert math.isclose(solution([2, 3]), 5)",
    module_typo="import math\nsolution([])\nassert math.isclos(solution([2, 3]), 5)",
    method_typo=CASE.replace("assertTrue", "assertTru") + "unittest.main()",
    missing_file="for line in open('cases.txt', encoding='utf-8'):\n    assert solution([line])",
)
def test_faulty_scripts_are_not_measured(tests):
    result = grader(tests)(RIGHT)
    assert (result.status, result.score) == ("not measured", None), result.detail


@pytest.mark.slow
def test_upstream_rules_read_scripts_alike():
    for tests in (f"N = 1\ndef test_a():\n    assert {HOLDS}", f"{CASE}{MAIN}unittest.main()"):
        run = grader(tests, "upstream")
        assert (run(RIGHT).status, run(WRONG).status) == ("correct", "wrong")
    for tests in (f"for _ in []:\n    assert {HOLDS}", "assert solution([2, 3]) == expectd"):
        assert grader(tests, "upstream")(RIGHT).status == "not measured"


def test_the_models_own_errors_stay_its_own():
    assert grade(doing("totl")).status == "runtime error"
    assert (
        grade(fence("def solution(xs):\n    return (totl for _ in xs)"), tests="list(solution([1]))").score
        == 0
    )
    assert grade(fence("def solution(xs):\n    return 'totl'"), tests="eval(solution([1]))").score == 0
    assert grade(fence("def solution(xs):\n    return []"), tests="for x in solution([]): pass\nx").score == 0
    assert grade(fence("def solution(xs):\n    pass"), tests="solution([]).shape").score == 0
    assert grade(doing("sys.exit(0)"), tests="import sys\nsolution([])\nsys.exit(0)").score == 0
    assert grade(fence(f"class Node: pass\n{RIGHT}"), tests="solution([Node(1)])").score == 0


def test_a_typo_that_only_wrong_code_reaches_does_not_hide_it():
    for tests in (TESTS.replace("{output}", "{outpt}"), f"assert {HOLDS}, mesage"):
        assert [grade(fence(code), tests=tests).status for code in (RIGHT, WRONG)] == ["correct", "wrong"]


def test_a_replys_own_test_cases_do_not_count():
    own = CASE.replace("== 5", "== 6").replace("class T", "class Own")
    assert grade(fence(f"{RIGHT}\n{own}"), tests=CASE).status == "correct"


@pytest.mark.parametrize("protocol", ["kit", "upstream"])
def test_blinkcode_checks(protocol):
    def status(body, code=RIGHT):
        return grader(f"def check(candidate):\n    {body}", protocol, "blinkcode")(code).status

    assert status("assert candidate([1]) == expectd") == "not measured"
    assert status("def test():\n        assert candidate([1]) == 1") == "not measured"
    assert status("assert candidate([1]) == 1", "def other(xs):\n    return 1") == "runtime error"
    assert status("assert candidate([1]) == 1", "def solution(xs):\n    return totl") == "runtime error"
    assert status("assert candidate([1]) == 1", f"import z3\n{RIGHT}\n{MAIN}input()") == "correct"
    assert status(f"pass\n{CASE}", WRONG) == "wrong"
    with pytest.raises(bl.BenchlibError, match="never calls"):
        status("assert True")
