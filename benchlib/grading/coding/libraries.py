"""The libraries that code imports: which it needs, and whether the sandbox on this machine can offer them.

What the machine lacks never counts against the code.
"""

import ast
import copy
import re
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder

from benchlib.core import NotMeasured, Status
from benchlib.grading.coding.syntax import IMPORTS, parse, used_names
from benchlib.grading.sandbox import HARNESSES, Outcome, Sandbox, package_folders

# Import names and their packages. Code may count on these; any other missing module is its own fault.
NAMES = """
    adjustText altair astropy autograd bitarray bokeh brokenaxes calmap cartopy cachetools cmasher cmocean
    colorcet cupy cvxopt cvxpy cytoolz dask einops folium galois geopandas geopy gmpy2 graphviz igraph imageio
    jax joblib joypy keras lightgbm lxml mahotas matplotlib mip more_itertools mpld3 mplcursors mplcyberpunk
    mplfinance mpmath multiset natsort networkx nltk numba numexpr numpy open3d openpyxl ortools palettable
    pandas plotly plotnine polars portion pulp pyclipper pydantic pydot pyeda pygame pygraphviz pyomo pyparsing
    pytesseract pytest pytz pywaffle rapidfuzz regex requests rtree rustworkx scienceplots scipy seaborn
    shapely sortedcontainers spacy squarify statsmodels symengine sympy tabulate tensorflow toolz torch
    torchvision tqdm transformers trimesh typing_extensions upsetplot windrose wordcloud xarray xgboost
"""
KNOWN = {name: name.replace("_", "-") for name in NAMES.split()} | {
    "bs4": "beautifulsoup4",
    "constraint": "python-constraint",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "Levenshtein": "Levenshtein",
    "matplotlib_venn": "matplotlib-venn",
    "PIL": "pillow",
    "pysat": "python-sat",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "ternary": "python-ternary",
    "yaml": "pyyaml",
    "z3": "z3-solver",
}
IMPORT = re.compile(r"(?:^|[;:])[ \t]*(?:from +([\w.]+) +import|import +([\w., ]+))", re.M)
IMPORT_ERROR = re.compile(r"(?:ModuleNotFound|Import)Error: ([^(\n]*)")
DYNAMIC = {"eval", "exec", "globals", "locals", "vars"}  # code with these may use a name that it never spells
RUNNER = Sandbox(HARNESSES / "functions.py")
IMPORT_SECONDS = 10  # for loading libraries, which `kit` rules do not count against the code
OWN_DOING = (Status.CORRECT, Status.WRONG, Status.SYNTAX_ERROR)  # no library can be the cause of these


def imported(code: str) -> list[str]:
    """The packages from outside Python's standard library that the code imports, in order."""
    lines = "\n".join(line for line in code.split("\n") if "import" in line)
    modules = ",".join(map("".join, IMPORT.findall(lines)))
    packages = re.findall(r"(?:^|,) *(\w+)", modules)
    return [package for package in dict.fromkeys(packages) if package not in sys.stdlib_module_names]


def is_installed(package: str) -> bool:
    """Whether the package lies where the sandbox can read it."""
    return PathFinder.find_spec(package, package_folders()) is not None


def is_lacking(package: str) -> bool:
    """Whether it is a known library that is not installed."""
    return package in KNOWN and not is_installed(package)


def advice(package: str) -> str:
    """How to install a known library."""
    return f"The code needs {KNOWN[package]}, which is not installed. Install it with: pip install {KNOWN[package]}"


def without_unused(code: str, tests: str = "", keep: Callable[[str], bool] = lambda package: False) -> str:
    """The code without the imports that neither it nor the tests use, but for the packages to `keep`.

    Every line keeps its number, so that errors name the lines of the reply.
    """
    tree = parse(code) if "import" in code else None
    if tree is None:
        return code
    used = used_names(tree)
    is_dynamic = bool(used & DYNAMIC)
    used.update(["*"], re.findall(r"\w+", tests))

    def stays(alias: ast.alias, statement: ast.stmt) -> bool:
        package = (getattr(statement, "module", None) or alias.name).partition(".")[0]
        name = alias.asname or alias.name.partition(".")[0]
        may_be_used = is_dynamic and (package in sys.stdlib_module_names or is_installed(package))
        return name in used or may_be_used or package == "__future__" or keep(package)

    statements = [node for node in ast.walk(tree) if isinstance(node, IMPORTS)]
    lines = code.encode().splitlines(keepends=True)  # a node's columns count bytes
    for statement in sorted(statements, key=lambda node: -node.col_offset):  # so that no column moves
        trimmed = copy.copy(statement)
        trimmed.names = [alias for alias in statement.names if stays(alias, statement)]
        if trimmed.names != statement.names:
            text = ast.unparse(trimmed) if trimmed.names else "pass"
            first, last = statement.lineno - 1, (statement.end_lineno or 0) - 1
            before, after = lines[first][: statement.col_offset], lines[last][statement.end_col_offset :]
            lines[first : last + 1] = [before + text.encode() + after, *[b"\n"] * (last - first)]
    return b"".join(lines).decode()


def check(code: str, outcome: Outcome) -> None:
    """Raise NotMeasured if the code failed because a library that it needs is not to be had here.

    An error's words are not enough, since the code can raise any: an import must have looked for the library.
    """
    status, error = outcome.verdict()
    if status in OWN_DOING:
        return
    for message in IMPORT_ERROR.findall(error):
        for name in re.findall(r"(?<![\w.])\w+", message):
            if name in outcome.absent and is_lacking(name):
                raise NotMeasured(advice(name))
    for package in imported(code):
        if cause := _load_failure(package):
            raise NotMeasured(f"The code needs {package}, which is installed but fails here: {cause}")


def keeps_upstream(package: str) -> bool:
    """Whether an unused import stays under `upstream`. It goes only where this machine would make it fail."""
    if package not in KNOWN:
        return True
    return is_installed(package) and not _load_failure(package)


def _load_failure(package: str) -> str:
    """Why an installed library cannot be imported in the sandbox, or ""."""
    if not is_installed(package):
        return ""
    _, detail = RUNNER.run({"code": f"import {package}"}, IMPORT_SECONDS).verdict()
    return detail.partition("\n")[0]
