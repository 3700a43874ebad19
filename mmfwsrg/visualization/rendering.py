"""The HTML templates."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from mmfwsrg.files import atomic_write
from mmfwsrg.structures.reports import ORIGINS

from .colours import initials

BASES = {
    'measured': 'Computed from the boxes or the file',
    'predicted': 'Predicted from the pixels or the boxes, and validated on held-out patients',
    'standard': 'Makes no claim about this patient',
    'edited': 'Written by a person',
    'unchecked': 'Free text that nothing has checked',
}


@cache
def templates(*packages: str) -> jinja2.Environment:
    """Ours, and those in the `templates` folders of other packages, which can include ours."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(x) for x in (*packages, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies['json.dumps_kwargs'] = {'separators': (',', ':'), 'sort_keys': True}
    environment.globals |= {'bases': BASES, 'origins': ORIGINS, 'initials': initials}
    return environment


def render(template: str, **values: Any) -> str:
    return templates().get_template(template).render(values)


def write_html(path: Path, html: str) -> None:
    with atomic_write(path) as file:
        # A file name that is not valid UTF-8 reaches here with characters that cannot be encoded.
        file.write(html.encode(errors='replace'))
