"""How diseases are told apart: by a colour, and by initials for those who cannot see it."""

import zlib
from collections.abc import Iterable, Mapping

# All light, so that they show on a dark frame and black text reads on them.
PALETTE = (
    *('#5cc8ff', '#ffb454', '#6fe3a1', '#ff8fc7', '#f2e55c', '#b69cff'),
    *('#ff8470', '#4fe0dc', '#b5e061', '#8aa9ff', '#e0b995', '#e88cff'),
    *('#c9f2ff', '#ffd9e0', '#9fbf9a', '#c7c24a'),
)

Colours = Mapping[str, str]
"""By the disease's name."""


def disease_colours(diseases: Iterable[str], given: Colours | None = None) -> dict[str, str]:
    """`given`, and a free colour for each other disease. Earlier names choose first, so a
    disease keeps its colour when others join the end of the list."""
    colours = dict(given or {})
    for name in (name for name in diseases if name not in colours):
        used = set(colours.values())
        free = (colour for colour in PALETTE if colour not in used)
        colours[name] = next(free, PALETTE[zlib.crc32(name.encode()) % len(PALETTE)])
    return colours


def initials(disease: str) -> str:
    first, *others = disease.split() or ['?']
    return first[0].upper() + (''.join(word[0] for word in others[:2]).upper() or first[1:2])


def legend(colours: Colours) -> list[dict[str, str]]:
    """As the viewer takes it."""
    return [{'name': x, 'colour': colour, 'initials': initials(x)} for x, colour in colours.items()]
