"""Three kinds of reply that name other choices beside their own."""

import json

import pytest

from benchlib.choices.extract import extract

SIZES = ["12", "0.5", "-7", "(i) 2 (ii) 9"]
TOWNS = ["Oslo", "New York", "Lima", "Bern"]
ANIMALS = ["owl", "grass", "vole"]
CUPS = ["the same", "Cup B", "Cup A"]
WEATHER = ["It is cold", "It is warm", "It is wet"]


@pytest.mark.parametrize(
    ("reply", "choices", "place"),
    [
        ("Of 12 rods, half are left.\nAnswer: B0.5", SIZES, 1),
        ("It starts at 12.\nAnswer: C-7", SIZES, 2),
        ("It starts at 12.\n**Final answer:** C$-7$", SIZES, 2),
        ("It starts at 0.5. The answer is A12 cm, by the table.", SIZES, 0),
        ("It starts at 12. \\boxed{C-7}", SIZES, 2),
        ("It starts at 12.\nAnswer: D(i) 2", SIZES, 3),
        ("B0.5", SIZES, 1),
        ("Half of 12.\n\nB0.5", SIZES, 1),
        ("Oslo is too far north.\nAnswer: CLima", TOWNS, 2),
        ("Oslo is too far north.\nAnswer: BNew York", TOWNS, 1),
        ("Oslo is too far north.\nAnswer: C-Lima", TOWNS, 2),
        ("An owl hunts.\nAnswer: C.vole", ANIMALS, 2),
        ("An owl hunts.\nAnswer: Cvole", ANIMALS, 2),
        ("It is 2.\nAnswer: B<5", ["2", "<5"], 1),
        ("It is 2.\nAnswer: B x = 4", ["2", "x = 4"], 1),
        ("It is 2.\nAnswer: B\\(\\frac{3}{4}\\)", ["2", "$\\frac{3}{4}$"], 1),
        ("It is 2.\nAnswer: Bx^2", ["2", "x^2"], 1),
        ("Answer: C3", ["C3", "C4", "3"], 0),
        ("Answer: C3", ["C3 plants", "C4 plants", "5"], None),
        ("A12\nB0.5\nC-7", SIZES, None),
        ("B\nThe second image is dark.", ["the second image", "the third image"], 1),
    ],
)
def test_a_letter_that_runs_into_its_text(reply, choices, place):
    assert extract(reply, choices).place == place


@pytest.mark.parametrize(
    ("reply", "choices", "place"),
    [
        ("The herbivore is the vole, which eats grass.", ANIMALS, 2),
        ("The herbivore is the vole, which is eaten by the owl.", ANIMALS, 2),
        ("The vole, which feeds on grass, is the herbivore.", ANIMALS, 2),
        ("The animal that eats grass is the vole.", ANIMALS, 2),
        ("The herbivore is the vole, feeding mostly on grass.", ANIMALS, 2),
        ("The herbivore is the vole because it eats more grass.", ANIMALS, 2),
        ("The herbivore is the vole as it eats grass.", ANIMALS, 2),
        ("Since the owl is gone, the vole will increase.", ANIMALS, 2),
        ("When the owl is gone, the vole will increase.", ANIMALS, 2),
        ("Therefore, the herbivore is the vole, which eats grass.", ANIMALS, 2),
        ("Because Cup A has 3 cubes and Cup B has 6, Cup B is sweeter.", CUPS, 1),
        ("Since Cup B has more cubes, and Cup A has few, Cup A is the weaker one.", CUPS, 2),
        ("Given that Cup B has 1,200 grains, Cup A has a lower mass than Cup B.", CUPS, 2),
        ("Cup A has 3 cubes and Cup B has 6, so Cup B is sweeter.", CUPS, 1),
        ("It is the animal that eats grass, which is the vole.", ANIMALS, 2),
        ("It eats grass, which makes option C the best.", ANIMALS, 2),
        ("As the owl hunts, the vole and the grass both change.", ANIMALS, None),
    ],
)
def test_the_main_clause_decides(reply, choices, place):
    assert extract(reply, choices).place == place


@pytest.mark.parametrize("link", ["which means", "indicating that", "which suggests that", "meaning"])
def test_a_consequence_does_not_yield_to_the_main_clause(link):
    assert extract(f"Cup A has few cubes, {link} Cup B is sweeter.", CUPS).place != 2


@pytest.mark.parametrize("cut", [False, True])
@pytest.mark.parametrize(
    "verdict",
    [
        "Option A is the correct answer, since there is frost.",
        "We find that (A) is correct because of the frost.",
        "So A is the best choice here.",
        "There is frost. Option A (It is cold) is the right answer.",
        "There is frost, so the correct one is option A.",
    ],
)
@pytest.mark.parametrize(
    "rest", [" Option B", "\n\n(B)", "\nB.", " Option B is", " Option B describes the best"]
)
def test_a_verdict_stands_when_the_reply_breaks_off_at_the_next_choice(verdict, rest, cut):
    assert extract(verdict + rest, WEATHER, cut).place == 0


@pytest.mark.parametrize(
    ("reply", "place"),
    [
        ("If A is the correct answer, there is frost. There is none.\nB", 1),
        ("I doubt that A is the correct answer.\nB", 1),
        ("A is the wrong answer.\nB", 1),
        ("Here A is the tempting choice.\nB", 1),
        ("A is correct. B is false. C is correct.\nB", 1),
        ("Here A is correct. But B is false, as asked.\nB", 1),
        ("A is the correct answer. Wait, it is B.", 1),
        ("Neither A nor B is the correct answer.", None),
        ("A or B is the correct answer.", None),
    ],
)
def test_not_every_choice_that_is_called_correct_is_the_verdict(reply, place):
    assert extract(reply, WEATHER).place == place


def test_the_shared_cases(shared):
    file = shared.parent / "cases" / "choices_stated.jsonl"
    if not file.exists():
        pytest.skip("There are no cases beside the shared data.")
    for case in map(json.loads, file.read_text(encoding="utf-8").splitlines()):
        place = extract(case["reply"], case["choices"], case["finish"] == "length").place
        assert place == "ABCD".index(case["right"]), case["reply"]
