"""Where lesions lie, their outlines, and how each takes up the dye. Units are as in `fundus`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from .diseases import Pattern
from .fundus import DISC_RADIUS, FIELD_RADIUS, Point, blend, mottle, nasal_sign, pixel_grid
from .places import PLACES

RADII = {
    'focal': (0.055, 0.095),
    'annular': (0.08, 0.12),
    'linear': (0.1, 0.14),
    'punctate': (0.09, 0.125),
    'stellate': (0.095, 0.135),
}
CLEARANCE = 0.02
"""Room around an outline for late leakage to spread into."""


@dataclass(frozen=True, slots=True)
class Site:
    place: str
    centre: Point
    radius: float


@dataclass(frozen=True, slots=True)
class DrawnLesion:
    pattern: Pattern
    place: str
    depth: np.ndarray
    """How far each pixel is inside the outline; negative outside."""
    contrast: float
    texture: np.ndarray

    def paint(self, picture: np.ndarray, phase: float) -> tuple[np.ndarray, np.ndarray]:
        """The picture with the lesion in it, and the mask of the pixels that its box must hold."""
        size = len(picture)
        if self.pattern.behaviour == 'leakage':
            grown = np.clip((self.depth + 0.006 * phase) * size + 0.5, 0, 1)
            core = ndimage.gaussian_filter(grown, (0.009 + 0.005 * phase) * size)
            halo = ndimage.gaussian_filter(grown, 0.028 * size)
            glow = 0.7 * core / core.max() + 0.3 * halo / halo.max()
            return blend(picture, 1.0, glow * self.contrast * (0.85 + 0.15 * phase)), glow > 0.33
        cover = np.clip(self.depth * size + 0.5, 0, 1)
        if self.pattern.behaviour == 'blockage':
            return blend(picture, 0.02, cover * self.contrast), cover > 0.3
        stain = 0.45 + self.contrast * (0.27 + 0.13 * phase) + 0.04 * self.texture
        return blend(picture, stain, cover), cover > 0.3


def draw_lesions(
    patterns: Sequence[Pattern], side: str, disc: Point, size: int, rng: np.random.Generator
) -> list[DrawnLesion]:
    """One lesion for each pattern, each in a place of its own, in the order of `PLACES`."""
    x, y = pixel_grid(size)
    lesions = []
    for pattern, site in zip(patterns, _choose_sites(patterns, side, disc, rng)):
        # Near a diagonal, so that a streak's box is never a sliver. Other outlines turn themselves.
        angle = math.pi / 4 + rng.integers(4) * math.pi / 2 + rng.uniform(-0.35, 0.35)
        offset = (x - site.centre[0]) + 1j * (y - site.centre[1])
        local = offset * complex(math.cos(angle), math.sin(angle)) / site.radius
        depth = OUTLINES[pattern.shape](local, rng) * site.radius
        contrast = rng.uniform(0.72, 1)
        lesions.append(DrawnLesion(pattern, site.place, depth, contrast, mottle(size, 48, rng)))
    return sorted(lesions, key=lambda lesion: list(PLACES).index(lesion.place))


def _choose_sites(
    patterns: Sequence[Pattern], side: str, disc: Point, rng: np.random.Generator
) -> list[Site]:
    # A central lesion leaves little room, so places are kept while sizes and offsets are redrawn.
    # Redrawing the places too would make the macula rare.
    places = rng.permutation(list(PLACES)).tolist()
    while True:
        sites = [Site('disc', disc, DISC_RADIUS - CLEARANCE)]
        for pattern, place in zip(patterns, places):
            tries = (_propose_site(pattern, place, side, rng) for _ in range(30))
            site = next((site for site in tries if _fits(site, sites)), None)
            if site is None:
                break
            sites.append(site)
        else:
            return sites[1:]


def _propose_site(pattern: Pattern, place: str, side: str, rng: np.random.Generator) -> Site:
    nasal, down = PLACES[place]
    if nasal:
        x, y = nasal * nasal_sign(side) * rng.uniform(0.14, 0.33), down * rng.uniform(0.14, 0.33)
    else:
        x, y = rng.uniform(-0.04, 0.04), rng.uniform(-0.04, 0.04)
    return Site(place, (x, y), rng.uniform(*RADII[pattern.shape]))


def _fits(site: Site, others: Sequence[Site]) -> bool:
    x, y = site.centre
    return math.hypot(x, y) + site.radius + CLEARANCE < FIELD_RADIUS and all(
        max(abs(x - other.centre[0]), abs(y - other.centre[1]))
        > site.radius + other.radius + 2 * CLEARANCE
        for other in others
    )


# Each outline takes pixel positions as complex numbers, scaled so that the lesion fits in the
# unit circle, and gives each pixel's depth inside the outline.


def _focal(z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    angle = np.angle(z)
    waves = sum(rng.uniform(0.02, 0.08) * np.cos(k * angle + rng.uniform(0, 7)) for k in (2, 3))
    return 0.9 + waves - np.abs(z)


def _annular(z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    half_width = rng.uniform(0.11, 0.16)
    return half_width - np.abs(_focal(z, rng) - half_width)


def _linear(z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    along = np.clip(z.real, -0.9, 0.9)
    spine = along + 1j * rng.uniform(-0.25, 0.25) * (along**2 - 0.4)
    return rng.uniform(0.11, 0.16) * (1 - 0.35 * along**2) - np.abs(z - spine)


def _punctate(z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    dots: list[complex] = []
    for _ in range(60):
        dot = complex(0.86 * rng.random() ** 0.4 * np.exp(2j * np.pi * rng.random()))
        if all(abs(dot - other) > 0.58 for other in dots):
            dots.append(dot)
    return np.max([rng.uniform(0.12, 0.17) - np.abs(z - dot) for dot in dots], axis=0)


def _stellate(z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    count, start = int(rng.integers(4, 7)), rng.random()
    arms = []
    for arm in range(count):
        turned = z * complex(np.exp(2j * np.pi * (start + (arm + rng.normal(0, 0.07)) / count)))
        along = np.clip(turned.real, 0, rng.uniform(0.8, 0.97))
        arms.append(0.17 - 0.13 * along - np.abs(turned - along))
    return np.max(arms, axis=0)


OUTLINES: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    'focal': _focal,
    'annular': _annular,
    'linear': _linear,
    'punctate': _punctate,
    'stellate': _stellate,
}
