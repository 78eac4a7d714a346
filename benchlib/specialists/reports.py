"""A specialist's numbers in plain sentences, for a model that reads them in place of the images."""

from collections.abc import Sequence
from dataclasses import dataclass

FEWEST_DECIMALS, MOST_DECIMALS = 2, 8


@dataclass(frozen=True)
class Report:
    """What a specialist measures, and how to read it. It uses neither a choice's words nor its letter in brackets."""

    method: str
    subjects: Sequence[str]  # what each number belongs to
    direction: str
    sign: int = 1  # -1 turns a fit, where higher is better, back into the mismatch that was measured

    def text(self, values: Sequence[float]) -> str:
        """The method, a line for each number, and which way the numbers run."""
        numbers = rounded([self.sign * value for value in values])
        lines = [f"{subject}: {number}" for subject, number in zip(self.subjects, numbers, strict=False)]
        return "\n".join([self.method, *lines, self.direction])


def rounded(values: Sequence[float]) -> list[str]:
    """The numbers with just enough decimals that different ones stay different."""
    for decimals in range(FEWEST_DECIMALS, MOST_DECIMALS + 1):
        short = [round(value, decimals) + 0.0 for value in values]  # adding zero turns -0.0 into 0.0
        if len(set(short)) == len(set(values)):
            break
    return [f"{value:.{decimals}f}" for value in short]


SEAMS = Report(
    "A program put each piece into the hole of image 1, and measured the mean difference in colour "
    "between the pixels on the two sides of the seam, on a scale from 0 to 255.",
    ["Difference with image 2", "Difference with image 3"],
    "A smaller difference means that the picture continues more smoothly across the seam.",
    sign=-1,
)
LIKENESS = Report(
    "A vision network measured how much each of the other images resembles image 1, the reference, "
    "on a scale from -1 to 1.",
    ["Resemblance of image 2", "Resemblance of image 3"],
    "A larger number means that the two look more alike.",
)
NEARNESS = Report(
    "A depth network estimated the nearness of the surface at each marker.",
    ["Nearness at marker A", "Nearness at marker B"],
    "A larger number means a shorter distance from the camera.",
)
PATCHES = Report(
    "A program compared the patch of pixels around marker REF in image 1 with the patch around each marker "
    "in image 2, and measured their mean difference in colour. Equal patches give 0.",
    [f"Difference at marker {label}" for label in "ABCD"],
    "A smaller difference means that the two patches look more alike.",
    sign=-1,
)
