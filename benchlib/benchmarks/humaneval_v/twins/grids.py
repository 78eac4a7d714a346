"""The families whose input is a grid or a board."""

import itertools
from collections.abc import Collection

from .canvas import BLUE, GOLD, INK, SKY, WHITE, Canvas, Cell, Grid, Numbers, between, towards
from .family import Arguments, Family, Rule

# fmt: off


def squares(height: int, width: int) -> list[Cell]:
    """Every cell of a grid, row by row."""
    return list(itertools.product(range(height), range(width)))


def filled(grid: Grid) -> list[Cell]:
    """The cells that are not 0."""
    return [(row, column) for row, line in enumerate(grid) for column, value in enumerate(line) if value]


def pattern(height: int, width: int, ones: Collection[Cell]) -> Grid:
    """A grid of 0, with a 1 in these cells."""
    return in_rows([int(cell in ones) for cell in squares(height, width)], width)


def in_rows(values: Numbers, width: int) -> Grid:
    """The values as a grid of this width."""
    return [values[start : start + width] for start in range(0, len(values), width)]


class NumberGrid(Family):
    """A family whose input is one grid of distinct numbers."""

    def invent(self, height: int, width: int) -> Arguments:
        return (in_rows(self.distinct(height * width), width),)


class ShadedSum(Family):
    """Which cells of a grid are added up?"""

    category = "Aggregation"
    aspects = ("Data Structures", "Mathematical Operations")
    problem = "Add up the shaded cells of a square grid, each of them once."
    picture = "Each example is a grid of numbers in which some cells are shaded, with their sum below it."
    example_sizes = (3, 5, 7)
    test_sizes = (3, 3, 3, 5, 5, 5, 7, 7, 9, 9)
    panel = (340, 370)

    def solution(self, rule: Rule, grid: Grid) -> int:
        """Compute the number that the diagram shows.

        Args:
            grid: A square grid of positive integers, as a list of rows. Its side is odd and at least 3.

        Returns:
            An integer.
        """
        side = len(grid)
        return sum(grid[row][column] for row in range(side) for column in range(side) if rule(row, column, side))

    def border(self, row: int, column: int, side: int) -> bool:
        """The shaded cells are those in the first row, the last row, the first column or the last column."""
        return row in (0, side - 1) or column in (0, side - 1)

    def diagonals(self, row: int, column: int, side: int) -> bool:
        """The shaded cells are those on either of the two diagonals that join opposite corners."""
        return column in (row, side - 1 - row)

    def cross(self, row: int, column: int, side: int) -> bool:
        """The shaded cells are those in the middle row or the middle column."""
        return side // 2 in (row, column)

    def invent(self, side: int) -> Arguments:
        """A square of digits."""
        return (in_rows(self.digits(side * side), side),)

    def draw(self, canvas: Canvas, rule: Rule, grid: Grid) -> None:
        """The grid, with the cells that count in gold."""
        canvas.grid((170, 165), grid, {cell: GOLD for cell in filled(grid) if rule(*cell, len(grid))})


class Doubling(NumberGrid):
    """How does a copy of a grid lie beside it?"""

    category = "Expansion"
    aspects = ("Data Structures", "Spatial Transformations")
    problem = "Make a grid twice as wide: the grid itself is the left half, and a copy of it is the right half."
    picture = """Each example shows a grid and its result, with a dashed line between the result's halves.
        Colours mark the numbers of the grid's first row in both halves."""
    example_sizes = ((2, 3), (3, 4), (4, 2))
    test_sizes = ((1, 1), (1, 4), (3, 1), (2, 2), (2, 5), (3, 3), (4, 3), (5, 2), (5, 6))
    panel = (1020, 236)
    draws_result = True

    def solution(self, rule: Rule, grid: Grid) -> Grid:
        """Build the grid that the diagram shows.

        Args:
            grid: A non-empty rectangular grid of integers, as a list of rows.

        Returns:
            A larger grid, as a list of rows.
        """
        return [row + copied for row, copied in zip(grid, rule(grid), strict=True)]

    def mirrored(self, grid: Grid) -> Grid:
        """The copy is flipped left to right: its rows keep their order, and each runs backwards."""
        return [row[::-1] for row in grid]

    def upside_down(self, grid: Grid) -> Grid:
        """The copy is flipped top to bottom: its rows come in reverse order, and each still runs forwards."""
        return grid[::-1]

    def half_turn(self, grid: Grid) -> Grid:
        """The copy is turned by half a circle: its rows come in reverse order, and each runs backwards."""
        return [row[::-1] for row in grid[::-1]]

    def draw(self, canvas: Canvas, rule: Rule, grid: Grid) -> None:
        """The grid and the result. The colours follow its first cell and the rest of its first row."""
        fills = dict.fromkeys(grid[0], SKY) | {grid[0][0]: GOLD}
        for x, title, rows in [(190, "grid", grid), (720, "Output", self.solution(rule, grid))]:
            canvas.text((x, 24), title)
            canvas.grid((x, 132), rows, fills)
        canvas.arrow((350, 132), (480, 132))
        canvas.dashes((720, 42), (720, 224))


class Reading(NumberGrid):
    """In which order is a grid read?"""

    category = "Rearrangement"
    aspects = ("Data Structures", "Dynamic Patterns", "Spatial Transformations")
    problem = "List the numbers of a grid along a path that starts at the top left and visits each cell once."
    picture = "Each example is a grid with the path drawn as arrows, and below it the numbers in that order."
    example_sizes = ((3, 4), (4, 5))
    test_sizes = ((1, 1), (1, 4), (4, 1), (2, 2), (2, 5), (3, 3), (4, 3), (5, 2), (5, 5), (6, 7))
    panel = (1020, 335)

    def solution(self, rule: Rule, grid: Grid) -> Numbers:
        """Process a grid as the diagram shows.

        Args:
            grid: A non-empty rectangular grid of integers, as a list of rows.

        Returns:
            A list of integers.
        """
        return [grid[row][column] for row, column in rule(len(grid), len(grid[0]))]

    def by_rows(self, height: int, width: int) -> list[Cell]:
        """The path runs right along the first row, left along the second, and so on by turns."""
        return [(row, width - 1 - step if row % 2 else step) for row in range(height) for step in range(width)]

    def by_columns(self, height: int, width: int) -> list[Cell]:
        """The path runs down the first column, up the second, and so on by turns."""
        return [
            (height - 1 - step if column % 2 else step, column)
            for column in range(width)
            for step in range(height)
        ]

    def spiral(self, height: int, width: int) -> list[Cell]:
        """The path is a clockwise spiral: right along the top, down the right side, left along the bottom, up the
        left side, and in the same way round the cells that remain.
        """
        path = []
        rest = [[(row, column) for column in range(width)] for row in range(height)]
        while rest:
            path += rest[0]
            rest = [list(line) for line in zip(*rest[1:], strict=True)][::-1]  # turned anticlockwise
        return path

    def draw(self, canvas: Canvas, rule: Rule, grid: Grid) -> None:
        """The grid, with the path as arrows from cell to cell."""
        cells = canvas.grid((510, 150), grid, {(0, 0): GOLD}, gap=30)
        for start, end in itertools.pairwise(rule(len(grid), len(grid[0]))):
            canvas.hop(cells[start], cells[end])


class Tilting(Family):
    """Which way do the tiles slide?"""

    category = "Rearrangement"
    aspects = ("Common Sense", "Data Structures", "Spatial Transformations")
    problem = """All the tiles of a board slide the same way, each until it meets the edge or a tile that has
        stopped. They keep their order and never merge."""
    picture = "Each example shows a board with an arrow from each tile that has room to move, and the result."
    example_sizes = ((4, 5), (5, 4))
    test_sizes = ((1, 5), (5, 1), (2, 3), (3, 3), (3, 6), (4, 4), (5, 3), (6, 6), (7, 5))
    panel = (1020, 280)
    draws_result = True

    def solution(self, rule: Rule, board: Grid) -> Grid:
        """Process a board as the diagram shows.

        Args:
            board: A non-empty rectangular grid, as a list of rows. A tile is a positive integer, and an empty
                cell is 0.

        Returns:
            A board of the same size.
        """
        down, right = rule()
        lines = [list(column) for column in zip(*board, strict=True)] if down else board
        slid = []
        for line in lines:
            tiles, gaps = [value for value in line if value], [0] * line.count(0)
            slid.append(gaps + tiles if down + right > 0 else tiles + gaps)
        return [list(row) for row in zip(*slid, strict=True)] if down else slid

    def left(self) -> Cell:
        """The tiles slide to the left."""
        return 0, -1

    def right(self) -> Cell:
        """The tiles slide to the right."""
        return 0, 1

    def up(self) -> Cell:
        """The tiles slide upwards."""
        return -1, 0

    def down(self) -> Cell:
        """The tiles slide downwards."""
        return 1, 0

    def invent(self, height: int, width: int) -> Arguments:
        """A board of which a little under half is tiles."""
        cells = self.distinct(height * width * 2 // 5)
        cells += [0] * (height * width - len(cells))
        self.random.shuffle(cells)
        return (in_rows(cells, width),)

    def is_telling(self, board: Grid) -> bool:
        """Whether, in any direction, some tile slides two cells or more and comes to rest against another."""
        rows_and_columns = (board, zip(*board, strict=True))
        return all(any(line[0] and line[-1] and line.count(0) >= 2 for line in lines) for lines in rows_and_columns)

    def draw(self, canvas: Canvas, rule: Rule, board: Grid) -> None:
        """The board with an arrow from each tile that has room to move, and the result."""
        fills = dict.fromkeys(range(1, 100), SKY)
        cells = canvas.grid((250, 155), board, fills)
        down, right = rule()
        for row, column in filled(board):
            start, ahead = cells[row, column], (row + down, column + right)
            if ahead in cells and ahead not in filled(board):
                canvas.arrow(towards(start, cells[ahead], 22), towards(start, cells[ahead], 52))
        canvas.grid((770, 155), self.solution(rule, board), fills)
        canvas.text((250, 24), "board")
        canvas.text((510, 155), "becomes")
        canvas.text((770, 24), "Output")


class Spreading(Family):
    """To which neighbours does a filled cell spread?"""

    category = "Expansion"
    aspects = ("Data Structures", "Dynamic Patterns", "Topological Relations")
    problem = """Each filled cell of a grid stays filled, and fills some of its neighbours. This happens once:
        the new cells do not spread. Nothing spreads beyond the grid's edges."""
    picture = "Each example shows a grid with arrows from its filled cells to those that they fill, and the result."
    example_sizes = ((5, 7, 2), (4, 8, 2))
    test_sizes = ((1, 5, 1), (4, 1, 1), (3, 3, 1), (3, 4, 2), (4, 4, 2), (5, 5, 3), (4, 7, 4), (7, 6, 6), (8, 8, 7))
    panel = (1020, 285)
    draws_result = True

    def solution(self, rule: Rule, grid: Grid) -> Grid:
        """Build the grid that the diagram shows.

        Args:
            grid: A non-empty rectangular grid, as a list of rows. A filled cell is 1, and an empty one is 0.

        Returns:
            A grid of the same size, also of 1 and 0.
        """
        height, width = len(grid), len(grid[0])
        seeds = {(row, column) for row in range(height) for column in range(width) if grid[row][column]}
        reached = seeds | {(row + down, column + right) for row, column in seeds for down, right in rule()}
        return [[int((row, column) in reached) for column in range(width)] for row in range(height)]

    def sides(self) -> list[Cell]:
        """A filled cell spreads to the four cells directly above it, below it, to its left and to its right."""
        return [(-1, 0), (1, 0), (0, -1), (0, 1)]

    def corners(self) -> list[Cell]:
        """A filled cell spreads to the four cells that touch it only at a corner."""
        return [(-1, -1), (-1, 1), (1, -1), (1, 1)]

    def downwards(self) -> list[Cell]:
        """A filled cell spreads to three cells of the next row down: the one below it, and that one's two
        neighbours.
        """
        return [(1, -1), (1, 0), (1, 1)]

    def invent(self, height: int, width: int, count: int) -> Arguments:
        """A grid with this many filled cells."""
        return (pattern(height, width, self.random.sample(squares(height, width), count)),)

    def is_telling(self, grid: Grid) -> bool:
        """Whether one of its two filled cells is at the left or right edge, and the other has room all round."""
        (row, column), (other_row, other_column) = filled(grid)
        sides = (0, len(grid[0]) - 1)
        one_at_a_side = (column in sides) != (other_column in sides)
        return row > 0 and other_row < len(grid) - 1 and one_at_a_side and abs(column - other_column) > 3

    def draw(self, canvas: Canvas, rule: Rule, grid: Grid) -> None:
        """The grid with an arrow to each cell that is reached, and the result."""
        cells = canvas.grid((250, 160), grid, {1: GOLD}, numbered=False)
        for (row, column), (down, right) in itertools.product(filled(grid), rule()):
            if target := cells.get((row + down, column + right)):
                canvas.arrow(cells[row, column], target)
        canvas.arrow((460, 160), (560, 160))
        canvas.grid((770, 160), self.solution(rule, grid), {1: GOLD}, numbered=False)
        canvas.text((250, 24), "grid")
        canvas.text((770, 24), "Output")


class Symmetry(Family):
    """About which line must a pattern be symmetric?"""

    category = "Validation"
    aspects = ("Geometric Objects", "Spatial Transformations")
    problem = "Say whether a square pattern is its own mirror image in a line."
    picture = """Each example shows a pattern, the line as dashes, and the answer. A cross marks each filled
        cell whose mirror image is empty."""
    example_sizes = (4, 5, 4, 5, 4, 5)
    test_sizes = (3, 4, 5, 6) * 9
    panel = (340, 320)

    def solution(self, rule: Rule, grid: Grid) -> bool:
        """Check a pattern as the diagram shows.

        Args:
            grid: A square grid, as a list of rows. A filled cell is 1, and an empty one is 0.

        Returns:
            True or False.
        """
        side = len(grid)
        filled = {(row, column) for row in range(side) for column in range(side) if grid[row][column]}
        return all(rule(row, column, side) in filled for row, column in filled)

    def vertical(self, row: int, column: int, side: int) -> Cell:
        """The line is vertical and runs through the middle, so the left and the right must match."""
        return row, side - 1 - column

    def horizontal(self, row: int, column: int, side: int) -> Cell:
        """The line is horizontal and runs through the middle, so the top and the bottom must match."""
        return side - 1 - row, column

    def diagonal(self, row: int, column: int, side: int) -> Cell:
        """The line is the diagonal from the top left corner to the bottom right one."""
        return column, row

    def invent(self, side: int) -> Arguments:
        """A pattern that is symmetric under one of the rules, and now and then spoilt in one cell."""
        rule = self.random.choice([*self.rules.values()])
        cells = squares(side, side)
        ones = set(self.random.sample(cells, len(cells) // 4))
        ones |= {rule(*cell, side) for cell in ones}
        if self.random.random() < 0.3:
            ones ^= {self.random.choice(cells)}
        return (pattern(side, side, ones),)

    def is_telling(self, grid: Grid) -> bool:
        """Whether it is symmetric about one of the lines at most, so that a True points to that line."""
        return sum(self.solution(rule, grid) for rule in self.rules.values()) <= 1

    def draw(self, canvas: Canvas, rule: Rule, grid: Grid) -> None:
        """The pattern with the mirror line, and a cross on each filled cell whose mirror image is empty."""
        side, centre = len(grid), (170, 145)
        cells = canvas.grid(centre, grid, {1: SKY}, numbered=False)
        for cell in filled(grid):
            if rule(*cell, side) not in filled(grid):
                canvas.cross(*cells[cell])
        on_the_line = [between(cells[cell], cells[rule(*cell, side)], 0.5) for cell in cells]
        stretch = (side + 0.8) / (side - 1)  # from the middle of the outer cells to beyond the grid
        canvas.dashes(between(centre, min(on_the_line), stretch), between(centre, max(on_the_line), stretch), INK)


class Reach(Family):
    """Which squares does a piece reach?"""

    category = "Validation"
    aspects = ("Geometric Objects", "Topological Relations")
    problem = "Say whether all the white discs on a board are safe: none may be on a square that the blue disc reaches."
    picture = "Each example shades the squares that the blue disc reaches, and crosses out the white discs on them."
    example_sizes = (6, 7, 7, 7, 6, 7)
    test_sizes = (4, 5, 6, 7, 8) * 8
    panel = (340, 335)

    def solution(self, rule: Rule, side: int, piece: Cell, others: list[Cell]) -> bool:
        """Check a board as the diagram shows.

        Args:
            side: The number of rows of the board, and of columns.
            piece: The (row, column) of the blue disc, counted from 0 at the top left.
            others: The same for each white disc. No two discs share a square.

        Returns:
            True or False.
        """
        return not any(rule(abs(row - piece[0]), abs(column - piece[1])) for row, column in others)

    def straight(self, rows_apart: int, columns_apart: int) -> bool:
        """The blue disc reaches every square of its row and of its column."""
        return rows_apart == 0 or columns_apart == 0

    def diagonal(self, rows_apart: int, columns_apart: int) -> bool:
        """The blue disc reaches every square of the two diagonals through it."""
        return rows_apart == columns_apart

    def knight(self, rows_apart: int, columns_apart: int) -> bool:
        """The blue disc reaches the squares that are one row and two columns away, or two rows and one column."""
        return {rows_apart, columns_apart} == {1, 2}

    def invent(self, side: int) -> Arguments:
        """A board with four discs on it."""
        piece, *others = self.random.sample(squares(side, side), 4)
        return side, piece, others

    def is_telling(self, side: int, piece: Cell, others: list[Cell]) -> bool:
        """Whether the blue disc is two squares from each edge, so that its reach shows in every direction."""
        return all(2 <= coordinate < side - 2 for coordinate in piece)

    def draw(self, canvas: Canvas, rule: Rule, side: int, piece: Cell, others: list[Cell]) -> None:
        """The board with the reach in gold, and a cross on each white disc in it."""
        reached = [cell for cell in squares(side, side) if not self.solution(rule, side, piece, [cell])]
        cells = canvas.grid((170, 150), pattern(side, side, reached), {1: GOLD, piece: WHITE}, 38, numbered=False)
        canvas.disc(cells[piece], "", BLUE, radius=15)
        for other in others:
            canvas.disc(cells[other], "", WHITE, radius=15)
            if other in reached:
                canvas.cross(*cells[other])
