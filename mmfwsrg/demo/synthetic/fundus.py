"""A healthy retina as the dye passes through it, and the camera that photographs it.

Positions and lengths are shares of the frame's side, from its centre, with y pointing down.
Brightness runs from 0 to 1, and so does the phase: 0 is early and 1 is late.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

FIELD_RADIUS = 0.49
DISC_RADIUS = 0.055
OVERSAMPLING = 3
# Heading from the disc (0 is nasal), bend per step, steps and width. The first is the arcade that
# arches over the macula. Each grows once above the disc and once below.
TRUNKS = ((1.8, 0.125, 15, 0.0125), (1.25, 0.03, 8, 0.009), (0.5, 0.0, 5, 0.008))

Point = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Fundus:
    disc_centre: Point
    choroid: np.ndarray
    disc: np.ndarray
    arteries: np.ndarray
    veins: np.ndarray

    def at(self, phase: float) -> np.ndarray:
        """Arteries fill first and veins next; then all wash out, while the disc stays bright."""

        def level(early: float, middle: float, late: float) -> float:
            return float(np.interp(phase, (0, 0.45, 1), (early, middle, late)))

        picture = blend(self.choroid * level(0.85, 1, 0.88), level(0.48, 0.6, 0.66), self.disc)
        picture = blend(picture, level(0.36, 0.78, 0.55), self.veins)
        return blend(picture, level(0.8, 0.72, 0.47), self.arteries)


def blend(picture: np.ndarray, brightness: float | np.ndarray, opacity: np.ndarray) -> np.ndarray:
    return picture + (brightness - picture) * opacity


@cache
def pixel_grid(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of every pixel's centre, as a row and a column."""
    axis = (np.arange(size, dtype=np.float32) + 0.5) / size - 0.5
    return axis[None, :], axis[:, None]


def nasal_sign(side: str) -> int:
    """The camera faces the patient, so a right eye's nose is on the right of the picture."""
    return 1 if side == 'right' else -1


def mottle(size: int, cells: int, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of about unit spread, with `cells` blotches across the frame."""
    coarse = Image.fromarray(rng.standard_normal((cells, cells), dtype=np.float32))
    return np.asarray(coarse.resize((size, size), Image.Resampling.BICUBIC))


def draw_fundus(side: str, size: int, rng: np.random.Generator) -> Fundus:
    x, y = pixel_grid(size)
    disc_x, disc_y = nasal_sign(side) * rng.uniform(0.31, 0.35), rng.uniform(-0.03, 0.01)
    squared_radius = x**2 + y**2
    macula = rng.uniform(0.2, 0.32) * np.exp(-squared_radius / (2 * 0.065**2))
    texture = 0.05 * mottle(size, 6, rng) + 0.035 * mottle(size, 40, rng)
    choroid = rng.uniform(0.35, 0.43) * (1 - macula - 0.9 * squared_radius + texture)
    disc = np.clip((DISC_RADIUS - np.hypot(x - disc_x, (y - disc_y) / 1.1)) / 0.02 + 0.5, 0, 1)
    arteries = _draw_vessels((disc_x, disc_y), 0.75, size, rng)
    veins = _draw_vessels((disc_x, disc_y), 1.0, size, rng)
    return Fundus((disc_x, disc_y), choroid, disc, arteries, veins)


def photograph(scene: np.ndarray, shift: tuple[int, int], rng: np.random.Generator) -> Image.Image:
    """The scene through the camera's round aperture, once the eye has moved by `shift` pixels."""
    size = len(scene)
    moved = ndimage.shift(scene, shift[::-1], order=0, mode='nearest')
    noise = rng.uniform(0.008, 0.022) * rng.standard_normal(scene.shape, dtype=np.float32)
    exposed = moved * rng.uniform(0.85, 1.12) + noise
    aperture = np.clip((FIELD_RADIUS - np.hypot(*pixel_grid(size))) * size + 0.5, 0, 1)
    return Image.fromarray((np.clip(exposed, 0, 1) * aperture * 255).astype(np.uint8))


def _draw_vessels(disc: Point, calibre: float, size: int, rng: np.random.Generator) -> np.ndarray:
    side = size * OVERSAMPLING
    canvas = Image.new('L', (side, side))
    pen = ImageDraw.Draw(canvas)
    for heading, bend, steps, width in TRUNKS:
        for vertical in (-1, 1):
            turned = heading + rng.normal(0, 0.14)
            tree = _grow((abs(disc[0]), disc[1] * vertical), turned, bend, steps, width, rng)
            flip = math.copysign(side, disc[0])
            for start, end, thickness in tree:
                line = [
                    (side / 2 + x * flip, side / 2 + y * vertical * side) for x, y in (start, end)
                ]
                pixels = thickness * calibre * side
                # A vessel finer than the pen is drawn fainter instead.
                pen.line(line, fill=min(255, int(110 * pixels)), width=max(1, round(pixels)))
    return np.asarray(canvas.reduce(OVERSAMPLING), dtype=np.float32) / 255


def _grow(
    start: Point, heading: float, bend: float, steps: int, width: float, rng: np.random.Generator
) -> Iterator[tuple[Point, Point, float]]:
    """The segments of one tapering vessel and its branches. None enters the fovea."""
    for step in range(steps):
        heading += bend + rng.normal(0, 0.11)
        end = (start[0] + 0.05 * math.cos(heading), start[1] + 0.05 * math.sin(heading))
        if not 0.08 < math.hypot(*end) < 0.54:
            return
        yield start, end, width
        start, width = end, width * 0.95
        if step and width > 0.005 and rng.random() < 0.33:
            turn = math.copysign(rng.uniform(0.55, 1.1), rng.random() - 0.5)
            yield from _grow(start, heading + turn, 0, 4, width * 0.6, rng)
