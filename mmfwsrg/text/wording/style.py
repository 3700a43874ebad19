"""How a site builds the sentence for a finding. None of it depends on the disease."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from .. import lexicon
from ..plurals import inflect, is_countable, is_plural
from ..privacy import fewest_patients
from ..reading.statuses import Status
from ..tokenizer import detokenize, word_set
from .parsing import Description, ParsedReport

_SEEN = word_set("""seen noted observed identified present found detected demonstrated""")
_MEASUREMENT = re.compile(r'\d ?[cm]m\b')


@dataclass(frozen=True)
class Style:
    """The defaults are the plain wording of a model that has read no report."""

    frame: str = 'there {is} {lesion}'
    """Or such as "{lesion} {is} seen" and "{lesion} noted". Places and details follow it."""
    articles: bool = True
    noun: str = ''
    """Such as "mass", where the site describes a lesion first and names the disease later."""
    naming: str = 'findings are consistent with'
    position: float = 0.5
    naming_position: float = 1
    measures: bool = True
    """Whether the site gives sizes."""
    everywhere: dict[str, str] = field(default_factory=dict)
    """Such as "in all four quadrants", under the key "4 quadrant"."""

    @classmethod
    def learn(cls, reports: Sequence[tuple[str, ParsedReport]]) -> 'Style':
        groups = [own for _, report in reports for own in report.descriptions.values()]
        every = [description for own in groups for description in own]
        if not every:
            return cls()
        unnamed = [x for x in every if not x.is_named]
        by_noun = 2 * sum(any(not x.is_named for x in own) for own in groups) > len(groups)
        described = unnamed if by_noun else [x for x in every if x.is_named]
        namings = [x for x in every if _naming(x)]
        nouns = (inflect(x.words[x.start].lower, plural=False) for x in unnamed)
        sized = sum(map(_has_measurement, (report for _, report in reports)))
        return cls(
            _frame(described),
            _takes_articles(described),
            _commonest(nouns, '') if by_noun else '',
            _commonest(map(_naming, namings), cls.naming),
            fmean(x.position for x in described),
            fmean([x.position for x in namings] or [1]),
            4 * sized > sum(bool(report.descriptions) for _, report in reports),
            _everywhere(reports),
        )


def _commonest(values: Iterable[str], default: str) -> str:
    counts = Counter(filter(None, values))
    return max(sorted(counts), key=counts.__getitem__, default=default)


def _frame(descriptions: Sequence[Description]) -> str:
    frames = []
    for x in descriptions:
        after = [word.lower for word in x.words[x.end : x.end + 2]]
        if any(word.lower == 'there' for word in x.lead):
            frames.append(Style.frame)
        elif after and after[0] in _SEEN:
            frames.append(f'{{lesion}} {after[0]}')
        elif len(after) == 2 and after[0] in lexicon.COPULAS and after[1] in _SEEN:
            frames.append(f'{{lesion}} {{is}} {after[1]}')
    return _commonest(frames, Style.frame) if 5 * len(frames) >= len(descriptions) else '{lesion}'


def _takes_articles(descriptions: Sequence[Description]) -> bool:
    taken = []
    for x in descriptions:
        noun = ' '.join(word.lower for word in x.words[x.start : x.end])
        if is_countable(noun) and not is_plural(noun):
            taken.append(bool(x.lead) and x.lead[-1].lower in lexicon.ARTICLES)
    return 2 * sum(taken) >= len(taken)


def _naming(x: Description) -> str:
    """The words before a name that ends its sentence, such as "Diagnosis:"."""
    lead = [word.lower for word in x.lead if word.lower not in lexicon.ARTICLES]
    is_bare = x.is_named and x.end == len(x.words) and x.words[x.start].status is Status.PRESENT
    if is_bare and lead[-1:] in ([':'], ['with']) and not any(word.is_content for word in x.lead):
        return detokenize(lead)
    return ''


def _has_measurement(report: ParsedReport) -> bool:
    sentences = [x.words for own in report.descriptions.values() for x in own]
    sentences += [words for words, _ in report.others] if sentences else []
    return any(_MEASUREMENT.search(' '.join(x.lower for x in words)) for words in sentences)


def _everywhere(reports: Sequence[tuple[str, ParsedReport]]) -> dict[str, str]:
    patients = defaultdict(set)
    for patient, report in reports:
        for chunk in (c for own in report.descriptions.values() for x in own for c in x.chunks()):
            words = [word.lower for word in chunk]
            if len(words) == 4 and words[1] == 'all' and words[2] in lexicon.NUMBERS:
                key = f'{lexicon.NUMBERS.index(words[2]) + 1} {inflect(words[3], plural=False)}'
                patients[key, ' '.join(words)].add(patient)
    fewest = fewest_patients(len({patient for patient, _ in reports}))
    return dict(key for key in sorted(patients) if len(patients[key]) >= fewest)
