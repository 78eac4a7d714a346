"""BLINK's 14 categories, their sizes, choices and ids."""

import re

from benchlib.files.readers import fold

REFLECTANCE, REFLECTANCE_SIZE = "Relative_Reflectance", 134
PIECES = ["the second image", "the third image"]
POINTS = ["Point A", "Point B", "Point C", "Point D"]
# Each category's number of `val` questions, and its choices. Counting's differ by row.
CATEGORIES: dict[str, tuple[int, list[str]]] = {
    "Art_Style": (117, PIECES),
    "Counting": (120, [""] * 4),
    "Forensic_Detection": (132, ["the first image", *PIECES, "the fourth image"]),
    "Functional_Correspondence": (130, POINTS),
    "IQ_Test": (150, ["picture A", "picture B", "picture C", "picture D"]),
    "Jigsaw": (150, PIECES),
    "Multi-view_Reasoning": (133, ["left", "right"]),
    "Object_Localization": (122, ["Box A", "Box B"]),
    "Relative_Depth": (124, ["A is closer", "B is closer"]),
    REFLECTANCE: (REFLECTANCE_SIZE, ["A is darker", "B is darker", "About the same"]),
    "Semantic_Correspondence": (139, POINTS),
    "Spatial_Relation": (143, ["yes", "no"]),
    "Visual_Correspondence": (172, POINTS),
    "Visual_Similarity": (135, PIECES),
}
SPELLING = {fold(name): name for name in CATEGORIES}  # each name, under any spelling of it
SIZES = {"val": 1901, "test": 1906}
# The other categories have as many `test` questions as `val` questions.
TEST_SIZES = {"Object_Localization": 125, "Semantic_Correspondence": 140, "Visual_Similarity": 136}
TEST_IDS = {
    f"test_{name}_{number + 1}"
    for name, (size, _) in CATEGORIES.items()
    for number in range(TEST_SIZES.get(name, size))
}
# The hash of Relative_Reflectance's answers in the published scores, before the correction of 2025-09-03.
PUBLISHED_REFLECTANCE_KEY = "fff44e0563eab7a9b2ddfec8158f30cc0dbcd20c8fabdf05a2defa5cdbf091bb"
# As in val_Jigsaw_12.
OFFICIAL_ID = re.compile(rf"(?P<split>val|test)_(?P<category>{'|'.join(CATEGORIES)})_(?P<number>[1-9]\d*)")
FOLDED_ID = re.compile(r"(?P<split>val|test)_(?P<category>.+)_(?P<number>\d+)")  # val_art_style_4


def split_of(idx: str) -> str | None:
    """The split that an official id names, or None for any other id."""
    official = OFFICIAL_ID.fullmatch(idx)
    return official["split"] if official else None


def category_of(idx: str) -> str | None:
    """The category that an official id names, or None for any other id."""
    official = OFFICIAL_ID.fullmatch(idx)
    return official["category"] if official else None


def official_id(text: str) -> str:
    """An official id in its own spelling; any other as it is."""
    found = FOLDED_ID.fullmatch(fold(text))
    if found and found["category"] in SPELLING:
        return f"{found['split']}_{SPELLING[found['category']]}_{found['number']}"
    return text.strip()
