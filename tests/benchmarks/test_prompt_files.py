"""A user's prompt is used as it was written, or refused with the cause."""

from pathlib import Path

import pytest

import benchlib as bl

GOOD = 'PROMPT_V2T = "Describe {function_signature}"\n'
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))
REFUSED = {
    "strip": (
        "py",
        GOOD + 'PROMPT_V2C = """{function_signature}""".strip()',
        "line 2: this file is never run",
    ),
    "append": ("py", GOOD + 'PROMPT_V2T += " Be brief."', "line 2: this file is never run"),
    "f-string": ("py", GOOD + 'code = f"{{function_signature}}"', "line 2: this file is never run"),
    "comma": ("py", GOOD + 'code = "{function_signature}",', "line 2: this file is never run"),
    "alias": ("py", GOOD + "code = PROMPT_V2T", "line 2: this file is never run"),
    "branch": ("py", GOOD + 'if True:\n    code = "{function_signature}"', "line 2: this file is never run"),
    "unpack": ("py", GOOD + 'code, describe = "a", "b"', "line 2: this file is never run"),
    "import": ("py", GOOD + "from mine import PROMPT_V2C", "line 2: this file is never run"),
    "deep": ("py", "code = " + "-" * 100_000 + "1", "not readable as Python"),
    "long": ("py", "code = " + "'a' + " * 100_000 + "'a'", "not readable as Python"),
    "boxed": (
        "toml",
        '# \\boxed\ncode = """{function_signature}\n\\boxed{{}}"""',
        r"\\boxed in 'code'",
    ),
    "text": ("json", '{\n"code": "\\text{{x}} {function_signature}"}', r"\\text"),
    "frac": ("yaml", 'code: "\\frac {function_signature}"', r"\\frac"),
    "alpha": ("py", GOOD + 'code = "\\alpha {function_signature}"', r"\\alpha"),
    "sqrt": ("toml", 'code = "\\sqrt {function_signature}"', "line 1"),
    "merges": ("yaml", MERGES, "beyond the limit"),
    "brackets": ("yaml", "code: " + "[" * 1000, "too deep"),
}
READ = {
    "literal": ("toml", "code = '\\boxed\t{function_signature}'"),
    "doubled": ("toml", 'code = "\\\\boxed\\t{function_signature}"'),
    "plain": ("yaml", "code: |-\n  \\boxed\t{function_signature}"),
    "raw": (
        "py",
        '"""Mine."""\nfrom typing import Final\nN = 3\ncode: Final = (r"\\boxed" "\\t{function_signature}")',
    ),
}


def loaded(suffix, text):
    Path(f"mine.{suffix}").write_text(text)
    return bl.load("humaneval-v", limit=1, prompts=f"mine.{suffix}").prompts


@pytest.mark.parametrize("case", REFUSED)
def test_a_prompt_that_would_be_lost_or_mangled_is_refused(case):
    suffix, text, message = REFUSED[case]
    with pytest.raises(bl.BenchlibError, match=f"mine.{suffix}.*{message}"):
        loaded(suffix, text)


@pytest.mark.parametrize("case", READ)
def test_a_backslash_that_is_written_rightly_stays(case):
    assert loaded(*READ[case])["code"] == "\\boxed\t{function_signature}"
