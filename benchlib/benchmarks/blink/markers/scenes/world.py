"""A small ray tracer: balls and blocks on a tiled floor. It knows the depth and the paint at every pixel."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

WIDTH, HEIGHT, FOCAL = 512, 384, 560
SIZE: NDArray = np.array([WIDTH, HEIGHT])
FLOOR, SKY = -1, -2  # what a ray hits when it hits no solid
AMBIENT = 0.25  # the share of the light that also reaches a shadow
Array = NDArray[np.float32]  # vectors are its columns
Pixels = NDArray  # a row with the x and y of each
Thing = tuple[str, str, Iterable[float]]  # the kind, colour and paint of a solid that has no place yet


def column(*values: float) -> Array:
    """One vector."""
    return np.array(values, dtype=np.float32)[:, None]


def grid(step: int = 1) -> Pixels:
    """The picture's pixels, row by row."""
    return np.mgrid[:HEIGHT:step, :WIDTH:step][::-1].reshape(2, -1).T


def unit(vectors: Array) -> Array:
    """The vectors, scaled to length 1."""
    return (vectors / np.sqrt((vectors * vectors).sum(0))).astype(np.float32, copy=False)


@dataclass(frozen=True)
class Solid:
    """A ball or a block."""

    kind: str  # "ball" or "block"
    color: str
    paint: Array  # the share of red, green and blue light that it reflects
    centre: Array
    half: Array  # half of its extent along each axis

    @property
    def name(self) -> str:
        return f"{self.color} {self.kind}"

    def distance(self, origin: Array, direction: Array) -> Array:
        """How far each ray goes before it enters the solid; inf if it never does."""
        offset = self.centre - origin
        with np.errstate(all="ignore"):
            if self.kind == "ball":
                along = (offset * direction).sum(0)
                enter = along - np.sqrt(along**2 - (offset**2).sum(0) + self.half[0] ** 2)
                return np.where(enter > 0, enter, np.inf)
            # A ray is inside a block while it is between its two faces on all three axes.
            middle = offset / direction
            span = self.half / np.abs(direction)
            enter = (middle - span).max(0)
            leave = (middle + span).min(0)
            return np.where((enter > 0) & (enter <= leave), enter, np.inf)

    def normal(self, position: Array) -> Array:
        """The direction in which its surface faces at each position."""
        outward = (position - self.centre) / self.half
        if self.kind == "block":
            outward = np.where(np.abs(outward) == np.abs(outward).max(0), outward, 0)
        return unit(outward)


class Camera:
    """It stands `height` above the floor, turned by `angle` about the middle of the scene, and looks at it."""

    def __init__(self, angle: float, height: float) -> None:
        self.origin = column(10 * np.sin(angle), height, -10 * np.cos(angle))
        forward = unit(column(0, 0.7, 0) - self.origin)[:, 0]
        right = np.array([np.cos(angle), 0, np.sin(angle)], dtype=np.float32)
        self.axes = np.stack([right, np.cross(right, forward), forward], axis=1)  # right, down, forward

    def rays(self, pixels: Pixels) -> Array:
        """The direction in which it looks through each pixel."""
        across, down = (pixels - SIZE / 2).T
        return unit(self.axes @ np.array([across, down, np.full(len(down), FOCAL)], dtype=np.float32))

    def project(self, position: Array) -> Array:
        """The x, y and depth at which it sees each position."""
        across, down, depth = self.axes.T @ (position - self.origin)
        return np.array([WIDTH / 2 + FOCAL * across / depth, HEIGHT / 2 + FOCAL * down / depth, depth])


@dataclass(frozen=True)
class Scene:
    """Solids on the floor, in sunlight."""

    solids: Sequence[Solid]
    sun: Array  # the direction towards it

    def trace(self, camera: Camera, pixels: Pixels) -> tuple[NDArray, Array]:
        """What is seen at each pixel (a solid's number, FLOOR or SKY), and where in space."""
        rays = camera.rays(pixels)
        nearest = camera.origin[1] / np.maximum(-rays[1], 1e-3)  # how far the floor is
        seen = np.where(rays[1] < -1e-3, FLOOR, SKY)
        for number, solid in enumerate(self.solids):
            distance = solid.distance(camera.origin, rays)
            seen[distance < nearest] = number
            nearest = np.minimum(nearest, distance)
        return seen, camera.origin + nearest * rays

    def shade(self, seen: NDArray, position: Array) -> Array:
        """The light that comes from each traced pixel."""
        x, _, z = position
        clarity = 1 / (1 + ((x * x + z * z) / 500) ** 2)  # what is far away fades into the sky
        tiles = np.sign(np.sin(np.pi * x) * np.sin(np.pi * z))
        paint = column(0.52, 0.5, 0.46) + 0.08 * clarity**4 * tiles
        light = np.full(len(seen), self.sun[1, 0])
        is_lit = True
        for number, solid in enumerate(self.solids):
            here = seen == number
            paint[:, here] = solid.paint
            light[here] = (solid.normal(position[:, here]) * self.sun).sum(0).clip(0)
            is_lit &= here | np.isinf(solid.distance(position, self.sun))
        reflected = paint * (AMBIENT + (1 - AMBIENT) * light * is_lit)
        sky = column(0.62, 0.72, 0.85)
        return reflected * clarity + sky * (1 - clarity)

    def render(self, camera: Camera) -> Image.Image:
        """The picture that the camera takes."""
        light = self.shade(*self.trace(camera, grid())).T.reshape(HEIGHT, WIDTH, 3)
        pixels = (255 * light.clip(0, 1) ** (1 / 2.2)).astype(np.uint8, order="C")
        return Image.fromarray(pixels).filter(ImageFilter.SMOOTH)


def arrange(rng: np.random.Generator, things: Sequence[Thing], size: float, tall: float = 1) -> Scene:
    """The things as solids that stand apart. Blocks are up to `tall` times as high as wide."""
    solids: list[Solid] = []
    for kind, color, paint in things:
        while True:
            half_width = size * rng.uniform(0.55, 1.15)
            x, z = rng.uniform(-3.2, 3.2, 2)
            half_height = half_width * rng.uniform(1, tall) if kind == "block" else half_width
            centre, half = column(x, half_height, z), column(half_width, half_height, half_width)
            if all(abs(centre - one.centre)[::2].max() > half_width + one.half[0] + 0.15 for one in solids):
                solids.append(Solid(kind, color, column(*paint), centre, half))
                break
    sun = column(rng.choice([-1, 1]) * rng.uniform(0.6, 1.2), 1, rng.uniform(-0.9, -0.3))
    return Scene(solids, unit(sun))
