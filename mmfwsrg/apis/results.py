"""Results that are plain dicts and lists, and show themselves in a notebook."""

from collections.abc import Sequence
from typing import Any

from mmfwsrg.structures import CaseReport
from mmfwsrg.visualization.colours import disease_colours

MOST_SHOWN = 10


class Result(dict[str, Any]):
    """What `report` writes to `<case>.json`."""

    def __init__(self, report: CaseReport, diseases: Sequence[str]) -> None:
        super().__init__(report.to_json())
        self._report, self._diseases = report, diseases

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle is a plain dict, and holds no pixels."""
        return dict, (dict(self),)

    def _repr_html_(self) -> str:
        from mmfwsrg.visualization.notebook import notebook_html

        return notebook_html(self._report, disease_colours(self._diseases))


class Results(list[Result]):
    def _repr_html_(self) -> str:
        rest = f'<p>And {len(self) - MOST_SHOWN:,} more.</p>' * (len(self) > MOST_SHOWN)
        return '<hr>'.join(result._repr_html_() for result in self[:MOST_SHOWN]) + rest
