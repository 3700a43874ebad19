"""The reader that training and the metrics use, for any text."""

from collections.abc import Iterable, Mapping

from mmfwsrg.errors import UserError
from mmfwsrg.structures import Disease
from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.reading.language import other_language


def read_report(text: str, diseases: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """For each name that occurs: present, absent, uncertain or not_current.

    `diseases` maps each name to its aliases. Text in another language than English is refused.
    """
    if not isinstance(text, str) or not isinstance(diseases, Mapping):
        raise UserError(
            'Give a text and a mapping, as in read_report(text, {"cyst": ["cystoid"]}).'
        )
    known = [
        Disease(name, (aliases,) if isinstance(aliases, str) else tuple(aliases or ()))
        for name, aliases in diseases.items()
    ]
    if language := other_language(text, known):
        raise UserError(f'The report seems to be in {language}, and only English can be read.')
    return {name: status.value for name, status in MentionMatcher(known).statuses(text).items()}
