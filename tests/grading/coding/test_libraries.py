"""Code that imports a library which is unused, missing, invented or too much for the sandbox."""

import site
from pathlib import Path

import pytest
from code_samples import RIGHT, TESTS, WRONG, cases, doing, fence, grade

import benchlib as bl
from benchlib.grading import programs, render
from benchlib.grading.coding import libraries

pytestmark = pytest.mark.skipif(libraries.is_installed("z3"), reason="needs z3 to be missing")
ADVICE = "pip install z3-solver"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a module into a user site of the test's own."""
    if not site.ENABLE_USER_SITE:
        pytest.skip("needs a user site")
    folder = Path(site.getusersitepackages().replace(site.getuserbase(), str(tmp_path / "user")))
    folder.mkdir(parents=True)
    monkeypatch.setattr(site, "USER_BASE", str(tmp_path / "user"))
    monkeypatch.setattr(site, "USER_SITE", str(folder))
    return lambda name, code: (folder / f"{name}.py").write_text(code)


@cases(
    known=doing("pass", "import z3"),
    torch=doing("pass", "import torch\nimport torch.nn as nn"),
    invented=doing("pass", "from magic.sums import total"),
    inside=doing("import z3"),
    one_of_two=doing("math.pi", "é = 1; import z3, math  # z3"),
    several_lines=doing("pi", "from math import (\n    pi,\n    nope,\n)"),
    removed_name=doing("pass", "from collections import Iterable"),
    only_the_demo=fence(f"import z3\n{RIGHT}\nprint(z3.Int(solution([])))"),
    fallback=doing("pass", "try:\n    import z3\n    z3.X\nexcept ImportError:\n    pass"),
    evaluated=doing("eval('math' + '.pi')", "import math, z3"),
)
def test_an_import_that_is_not_needed_is_ignored(text):
    assert grade(text).status == "correct"
    assert grade(text.replace("sum(xs", "1 + sum(xs")).status == "wrong"


@cases(
    top=doing("z3.Int", "import z3"),
    part=doing("Int", "from z3.z3 import Int"),
    star=doing("pass", "from z3 import *"),
    inside=doing("import z3; z3.Int"),
    by_name=doing("__import__('z3')"),
    in_a_branch=doing("z3.Int", "if True:\n    import z3"),
)
def test_a_known_library_that_is_missing_is_not_measured(text):
    result = grade(text)
    assert (result.status, result.score) == ("not measured", None) and ADVICE in result.detail


@cases(
    invented=doing("magic.total", "import magic"),
    invented_part=doing("f", "from numpy.z3 import f"),
    invented_name=doing("f", "from numpy import f"),
    never_imported=doing("z3.Int"),
    raised=doing("""raise ModuleNotFoundError("No module named 'z3'", name="z3")"""),
    raised_beside_an_unused_import=doing("raise ImportError('z3')", "import z3"),
    raised_in_a_string=doing("""exec("raise ModuleNotFoundError('z3')")"""),
    quoted=doing("raise ValueError('ModuleNotFoundError: No module named z3')"),
    as_a_context=doing("e = AssertionError(); e.__context__ = ImportError('z3'); raise e"),
    own_error=doing("1 / 0", "import z3"),
    own_error_in_fallback=doing("try:\n    import z3; z3.Int\nexcept ImportError:\n    1 / 0"),
)
def test_the_models_own_errors_stay_its_own(text):
    assert grade(text).status == "runtime error"


def test_lines_keep_their_numbers_and_the_tests_keep_the_codes_imports():
    assert "Line 6: 1 / 0" in grade(doing("1 / 0", "from z3 import (\n    Int,\n)")).detail
    assert grade(fence(f"import math\n{WRONG}"), tests="math.pi\n" + TESTS).status == "wrong"


def test_installing_takes_effect_at_once(install):
    text = doing("z3.Int", "import z3")
    assert grade(text).status == "not measured"
    install("z3", "Int = 1")
    assert grade(text).status == "correct"
    install("torch", "import os\nos.abort()")
    assert "torch, which is installed but fails" in grade(doing("torch.ones", "import torch")).detail


@pytest.mark.slow
def test_under_upstream_rules(install):
    bench = bl.load("humaneval-v", limit=1, protocol="upstream")

    def status(more):
        return bench.grade(bench[0], fence(f"{more}\n{bench[0].reference}")).status

    needs = "import z3\nclass Uses(z3.Base): pass"
    assert [status("import z3"), status("import magic"), status(needs)] == [
        "correct",
        "syntax error",
        "not measured",
    ]
    install("z3", "class Base: pass")
    assert status(needs) == "correct"


@pytest.mark.slow
def test_plots_and_visual_programs():
    plot = "import matplotlib.pyplot as plt\nplt.plot([1, 2])"
    assert render.draw("Matplotlib", f"import torch, z3, magic\n{plot}").image
    with pytest.raises(bl.NotMeasured, match=ADVICE):
        render.draw("Matplotlib", f"import z3\n{plot}\nz3.Int")
    if not libraries.is_installed("scienceplots"):  # importing it is what adds its styles
        with pytest.raises(bl.NotMeasured, match="pip install scienceplots"):
            render.draw("Matplotlib", f"import scienceplots\n{plot}\nplt.style.use('science')")
    forged = "raise ModuleNotFoundError('No module named z3')"
    assert render.draw("Matplotlib", forged).status == "runtime error"
    task = bl.load("blinkcode", ids="VP_s1")[0]
    tools = programs.Tools(task.images[0], "", None, None, "", "", 0)
    assert programs.run("import z3\ndef execute_command(image): return 1", tools).answer == "1"
    assert programs.run(f"def execute_command(image): {forged}", tools).failure == "runtime error"
    with pytest.raises(bl.NotMeasured, match=ADVICE):
        programs.run("import z3\ndef execute_command(image): return z3.Int", tools)
