"""A notebook's parameters cell, and values converted to its types."""

import pytest

from benchlib.runs import parameters


@pytest.mark.parametrize(
    ("declaration", "given", "expected"),
    [
        ("x: bool = True", "false", False),
        ("x: Optional[bool] = None", "false", False),
        ("x: typing.Union[bool, None] = True", "none", None),
        ("x: 'Optional[List[int]]' = None", "1,2", [1, 2]),
        ("x: list[int] = [30, 60]", "none", []),
        ("x: int | None = None", "3", 3),
        ("x: int | None = 3", "None", None),
        ("x: float | None = None", "0", 0.0),
        ("x: str = '#ff0000'  # red", "000000", "000000"),
        ("x: list[str] = ['#ff0000']", "#00ff00", ["#00ff00"]),
        (
            "x: list[str] | None = None",
            "Direct Calculation, Validation",
            ["Direct Calculation", "Validation"],
        ),
        ("x: list[int] = [5]", "[1,2]", [1, 2]),
        ("x = [5]", 7, [7]),
        ("x: tuple[int, ...] = ()", "1, 2", [1, 2]),
        ("x: int | str = 1", "3", 3),
        ("x: bl.ModelLike = 'a'", "openai:m", "openai:m"),
        ("x: Literal['a', 'b'] = 'a'", "b", "b"),
        ("x: str = 'a'", "none", "none"),
        ("x: dict | None = None", '{"top_k": 5}', {"top_k": 5}),
    ],
)
def test_parameter_types(declaration, given, expected):
    value = parameters.convert(parameters.declared(declaration), {"x": given})["x"]
    assert (value, type(value)) == (expected, type(expected))
