"""Whether a report is in English, the one language whose denials the reader knows."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from mmfwsrg.structures import Disease

from ..tokenizer import word_set

ODDS, ODDS_WITH_A_SIGN = 50, 2
"""Against English. Medical Latin alone makes a terse English note look a little foreign."""
SIGNS = word_set(
    """se el la los las le les du une pas sans senza nessun nessuna di del della não sem com kein
    keine ohne und mit geen zonder ingen utan bez nie tidak yok"""
)
PLAINLY_ENGLISH = word_set(
    """the of is are and with without there not seen noted left right both findings impression
    history shows from at or level mild small large"""
)
LANGUAGES = dict(
    pair.split(':')
    for pair in word_set(
        """en:English la:English de:German fr:French es:Spanish pt:Portuguese it:Italian nl:Dutch
    sv:Swedish da:Danish no:Norwegian fi:Finnish pl:Polish cs:Czech hr:Croatian ro:Romanian
    hu:Hungarian tr:Turkish el:Greek ru:Russian uk:Ukrainian ar:Arabic fa:Persian he:Hebrew hi:Hindi
    bn:Bengali ta:Tamil th:Thai vi:Vietnamese id:Indonesian zh:Chinese ja:Japanese ko:Korean"""
    )
)


def other_language(report: str, diseases: Iterable[Disease] = ()) -> str | None:
    """Its language, if that is clearly not English. Names of diseases are no evidence."""
    names = ' '.join(name for x in diseases for name in (x.name, *x.aliases))
    words, named = (re.findall(r'[^\W\d_]+', text.lower()) for text in (report[:4000], names))
    words = [word for word in words if word not in named]
    if 8 * sum(word in PLAINLY_ENGLISH for word in words) >= len(words):
        return None
    if len(words := list(dict.fromkeys(words))) < 2 and words[0].isascii():
        return None
    ranked = _identifier().rank(' '.join(words))
    english = max(chance for code, chance in ranked if LANGUAGES[code] == 'English')
    odds = ODDS if SIGNS.isdisjoint(words) else ODDS_WITH_A_SIGN
    return LANGUAGES[ranked[0][0]] if ranked[0][1] > odds * english else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # Most datasets never need it.

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(sorted(LANGUAGES))
    return identifier
