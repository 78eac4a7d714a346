"""Which nodes of a tree are added up?"""

from benchlib.benchmarks.humaneval_v.diagrams import inputs
from benchlib.benchmarks.humaneval_v.diagrams.canvas import GOLD, WHITE, Canvas, Point
from benchlib.benchmarks.humaneval_v.diagrams.family import Rule


def solution(rule: Rule, nodes: list[int]) -> int:
    """Compute the number that the diagram shows.

    Args:
        nodes: The values of a binary tree of at least three nodes, level by level and from left to right.
            The children of node i are the nodes 2 * i + 1 and 2 * i + 2, where those exist.

    Returns:
        An integer.
    """
    return sum(value for index, value in enumerate(nodes) if rule(index, len(nodes)))


def leaves(index: int, count: int) -> bool:
    """The shaded nodes are those that have no child."""
    return 2 * index + 1 >= count


def left_children(index: int, count: int) -> bool:
    """The shaded nodes are those that are the left child of their parent. The root is not shaded."""
    return index % 2 == 1


def level_ends(index: int, count: int) -> bool:
    """The shaded nodes are the rightmost node of each level, those of the top and the bottom level included."""
    ends_a_full_level = (index + 2).bit_count() == 1
    return ends_a_full_level or index == count - 1


def position(canvas: Canvas, index: int) -> Point:
    """Where a node stands: each level shares the panel's width out evenly."""
    depth = (index + 1).bit_length() - 1
    share = (index + 1.5 - 2**depth) / 2**depth
    return canvas.middle + 480 * (share - 0.5), 38 + 68 * depth


def draw(canvas: Canvas, rule: Rule, nodes: list[int]) -> None:
    """The tree, with the nodes that count in gold."""
    for index in range(1, len(nodes)):
        canvas.line([position(canvas, index), position(canvas, (index - 1) // 2)])
    for index, value in enumerate(nodes):
        canvas.disc(position(canvas, index), value, GOLD if rule(index, len(nodes)) else WHITE)
    canvas.output(solution(rule, nodes))


CATEGORY = "Aggregation"
ASPECTS = ["Data Structures", "Mathematical Operations", "Topological Relations"]
RULES = [leaves, left_children, level_ends]
PROBLEM = "Add up the shaded nodes of a binary tree, which is given level by level."
PICTURE = "Each example is a tree in which some nodes are shaded, with their sum below it."
EXAMPLE_SIZES = [6, 9, 12, 15]
TEST_SIZES = [3, 4, 5, 7, 8, 10, 11, 14, 16, 21]
PANEL = (510, 320)
invent = inputs.one_list
