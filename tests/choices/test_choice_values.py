"""Choices that are numbers or plain words, as most sets besides BLINK have them."""

import pytest

from benchlib.choices.extract import extract

PRICES = ["$660", "$750", "$1,750"]


@pytest.mark.parametrize(
    ("reply", "choices", "place"),
    [
        ("The cup seems to lie right of it. Correct answer: A left", ["left", "right"], 0),
        ("The lamp is below the shelf.\n**Answer:**\nA above", ["above", "below"], 0),
        ("A left turn is not shown, so the answer is B.", ["left", "right"], 1),
        ("There are two cups.", ["1.0", "2.0"], 1),
        ("(B).", ["B", "A"], 1),
        ("C", ["left", "right"], None),
        ("I", ["II", "I"], 1),
        ("I count 25.", ["24.0", "25.0"], 1),
        ("The answer is 2.0", ["1", "2"], 1),
        ("The answer is 2.05", ["1", "2"], None),
        ("The total is $1,750.", PRICES, 2),
        ("The total is $750.", PRICES, 1),
        ("The total is $750.25.", PRICES, None),
        ("The total is $2,750.", PRICES, None),
        ("The rod is 12.5 cm long.", ["5 cm", "10 cm"], None),
        (
            "So none of the options (A. Giotto, B. Titian) can be called the correct answer.",
            ["Giotto", "Titian"],
            None,
        ),
        ("It is minor. It stands at A. The correct answer is not among the options.", ["Vb", "Vc"], None),
        ("The answer is not among the options. The closest is option B.", ["Vb", "Vc"], 1),
        ("The ? in the picture stands for a proton.", ["a neutron", "a proton"], 1),
        ("Is it a proton? I wonder.", ["a neutron", "a proton"], None),
        ("Practice explains it best. It made Group A do better.", ["luck", "practice"], 1),
        ("Therefore, project B returns 13%.", ["11%", "8%"], None),
        ("Therefore, project B returns more.", ["Project A", "Project B"], 1),
        ("Therefore, B is right.", ["11%", "8%"], 1),
    ],
)
def test_a_choice_is_read_by_its_value(reply, choices, place):
    assert extract(reply, choices).place == place
