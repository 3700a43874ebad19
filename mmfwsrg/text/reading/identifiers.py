"""Finds what could identify a person. It goes by form and by use, and has no list of names."""

import re
from collections.abc import Collection, Iterable
from itertools import pairwise

from ..lexicon import KNOWN

_MONTH = (
    r'(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?'
    r'|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?'
)
_DAY, _YEAR = r'(?:[0-2]?\d|3[01])', r'(?:19|20)\d\d'
_UNIT = r'(?!\ ?(?:[mcµμu]m|ml|cc|px|hu|mg|ms|x|×|%)(?![a-z]))'
_DATE = re.compile(
    rf"""
    (?<![\w.]) (?:
        {_DAY} ([./-]) {_DAY} \1 (?:{_YEAR}|\d\d) | {_YEAR} (?:[./-]\d\d?){{0,2}} | \d\d?/{_YEAR}
        | {_DAY} (?:st|nd|rd|th)? [ -]? (?:of\ )? (?!may\ [a-z]) {_MONTH}
        | (?!oct\ |may\ \d\ ) {_MONTH} [ -] {_DAY} (?:st|nd|rd|th)?
        | (?:in|since|last) \ (?!oct\b|may\b) {_MONTH}
        | \d\d?:\d\d (?::\d\d | \ ?[ap]\.?m | \ ?hrs)
    ) \b {_UNIT}
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SIGNATURE = re.compile(
    r"""
    \b(?i:signed|dictated|transcribed|regards|sincerely|radiologist|ophthalmologist|sonographer)\b
    | \b(?i:(?:reported|read|verified|approved|reviewed|interpreted|performed|referred)\ by
        | (?:checked|written|prepared|authori[sz]ed|requested|ordered)\ by | consultant | registrar
        | (?:discussed|communicated|conveyed|phoned|relayed)\b | thank\ you | thanks)\b
    | \b(?:Dr|dr|Prof|prof|PROF|(?i:doctor|professor))\b
    | (?:^|\bBY\ )DR\ [A-Z]{3} | \bDR\.\ ?[A-Z]
    | ,\ ?(?:MD|DO|RN)\b | \b(?:M\.D|D\.O|Ph\.?D|MBBS|MBChB|FRCR|FRANZCR|FACR)\b | [a-z]\ MD\W*$
    """,
    re.VERBOSE,
)
_IDENTIFIER = re.compile(
    rf"""
    \b(?:Mr|Ms|Mx|(?i:mrs|miss|mister))\b | \b(?i:mr|ms)\.\ ?\w
    | \b(?i:patient|pt|name)\ (?!(?i:is|was|has|had|with|and|to|in|the)\b)[A-Z]
    | \b(?i:mrn|dob|ssn|born|accession|(?:patient|record|hospital)\ (?:id|no|number))\b
    | \d{{5}} \d*+ {_UNIT} | \b[A-Za-z]{{1,6}}[-#]?\d{{3}} | \d{{3}}[ .-]\d{{3,4}}[ .-]\d{{3}}
    | \#\ ?\d{{3}} | \w@\w | https?:// | www\.
    | \b\d{{1,3}}[ -]?(?i:(?:years?|yrs?)[ -]old|y/?o|y\.o)\b | \b(?i:aged?)\ \d
    """,
    re.VERBOSE,
)
_WORD = re.compile(r"(?<![\w-])[^\W\d_]+(?:['’-][^\W\d_]+)*(?![\w-])")
_MEDICAL = re.compile(
    r'.{3}(?:osis|itis|megaly|pathy|ectasis|emia|[cn]oma|thorax|ation|usion|ical|ular|oid|ity|ing)$'
)
_EPONYMOUS = re.compile(
    r"(?:['’]s)? ?(?:sign|type|grade|class|node|nodule|cyst|membrane|spot|disease"
    r'|syndrome|line|angle|fracture|lesion|ligament|canal|duct|tendon|change|deformit|hernia|tube)',
    re.IGNORECASE,
)


def identifier_in(text: str) -> str | None:
    """The kind of thing that the text holds: signatures, identifiers or dates."""
    kinds = {'signatures': _SIGNATURE, 'identifiers': _IDENTIFIER, 'dates': _DATE}
    return next((kind for kind, pattern in kinds.items() if pattern.search(text)), None)


def words_of(text: str) -> list[str]:
    return _WORD.findall(text)


class NameFinder:
    """A name is a word that the site's reports never use as an ordinary word of a sentence.

    That holds for the radiologist's, which is in every report, as for a patient's.
    """

    def __init__(self, sentences: Iterable[str], terms: Collection[str]) -> None:
        self.ordinary = {*KNOWN, *terms}
        for sentence in set(sentences):
            words = words_of(sentence)
            if not KNOWN.isdisjoint(map(str.lower, words)) or not self.ordinary.isdisjoint(words):
                plain = [word for word in words if word.islower() or sentence.isupper()]
                self.ordinary.update(map(str.lower, plain))

    def has_name(self, sentence: str, is_at_edge: bool) -> bool:
        """`is_at_edge`: it opens or closes the report, where names stand on their own."""
        words = list(_WORD.finditer(sentence))
        unknown = [word for word in words if self._is_unknown(word[0])]
        if len(unknown) == len([word for word in words if len(word[0]) > 1]):
            is_label = len(words) == 1 and re.search(r'[\d:]', sentence)  # "BI-RADS 2", "NB:"
            stands_out = is_at_edge or not any(word[0].islower() for word in unknown)
            return bool(unknown) and stands_out and not is_label
        is_title = not any(word[0].islower() for word in words)
        capitalised = [
            word
            for word in unknown
            if word[0][0].isupper() and not _EPONYMOUS.match(sentence, word.end())
        ]
        if any(sentence[a.end() : b.start()] in (' ', ', ') for a, b in pairwise(capitalised)):
            return not is_title or not any(word[0].isupper() for word in capitalised)
        return any(
            not word[0].isupper() and sentence[: word.start()].rstrip()[-1:].islower()
            for word in capitalised
        )

    def _is_unknown(self, word: str) -> bool:
        word = word.lower()
        spellings = (word, word.removesuffix('s'), f'{word}s')
        return len(word) > 1 and self.ordinary.isdisjoint(spellings) and not _MEDICAL.search(word)
