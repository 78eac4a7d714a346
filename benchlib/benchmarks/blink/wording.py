"""The questions about points, with their choices and labels. They name no colour, size or shape of marker."""

import re

PROBE = "Marker_Probe"  # the category that asks only what is marked
DEPTH = (
    "The picture has two marked points, labelled A and B. Which of them is closer to the camera?",
    ["A is closer", "B is closer"],
)
REFLECTANCE = (
    "The picture has two marked points, labelled A and B. Leaving light and shadow aside, "
    "which of them lies on the darker surface, or are the two about the same?",
    ["A is darker", "B is darker", "About the same"],
)
CORRESPONDENCE = (
    "The two pictures show one scene from different places. The first has a marked point, labelled REF. "
    "Which marked point in the second picture is the same spot of the scene?",
    ["Point A", "Point B", "Point C", "Point D"],
)
BY_CATEGORY = {
    "Relative_Depth": DEPTH,
    "Relative_Reflectance": REFLECTANCE,
    "Visual_Correspondence": CORRESPONDENCE,
}
SHORT_NAMES = {
    "depth": "Relative_Depth",
    "reflectance": "Relative_Reflectance",
    "correspondence": "Visual_Correspondence",
    "probe": PROBE,
    "marker_probe": PROBE,
}
MATCHING = ["Visual_Correspondence", "Semantic_Correspondence", "Functional_Correspondence"]
LABELS = {  # for each of BLINK's tasks with labelled points, the labels in each image
    "Relative_Depth": [["A", "B"]],
    "Relative_Reflectance": [["A", "B"]],
    **{category: [["REF"], ["A", "B", "C", "D"]] for category in MATCHING},
}


def for_any_marker(text: str, shape: str) -> str:
    """One of BLINK's prompts without the colour of its circles, and without the circles unless rings are drawn."""
    text = re.sub(r"\bred[ -](?=circle)", "", text)
    if shape == "ring":
        return text
    return text.replace("circled", "marked").replace("circle", "marker")
