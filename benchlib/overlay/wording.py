"""The three questions about points, each with its choices. They name no colour, size or shape of marker."""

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
