"""The places of the fundus, and how often reports put a lesion in the right one."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mmfwsrg.errors import UserError
from mmfwsrg.files import read_json
from mmfwsrg.structures import Disease
from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.tokenizer import split_sentences, tokenize

from .diseases import PATTERNS

PLACES = {
    'central': (0, 0),
    'superior temporal': (-1, -1),
    'superior nasal': (1, -1),
    'inferior temporal': (-1, 1),
    'inferior nasal': (1, 1),
}
"""Each place's direction from the centre: towards the nose, and down."""
PLACE_WORDS = {word for place in PLACES for word in place.split()}


def score_places(root: Path, reports: Mapping[str, str]) -> dict[str, float | int]:
    """Of the true lesions that the reports assert, the shares that are stated correctly.

    `reports` maps case ids to text. Hedging is wrong: a report must state one side, and the
    sentences that assert the disease one place. The shares are 0 where `named_lesions` is.
    """
    path = root / 'annotations.json'
    truth = {case['id']: case for case in read_json(path).get('cases', ()) if 'lesions' in case}
    if unknown := sorted(reports.keys() - truth.keys()):
        raise UserError(
            f'{path} holds no true places for case {unknown[0]!r}. '
            'Give the folder of synthetic angiograms that these reports describe.'
        )
    matcher = MentionMatcher([Disease(pattern.name) for pattern in PATTERNS])
    marks = [mark for id_, text in reports.items() for mark in _mark(truth[id_], text, matcher)]
    named = max(len(marks), 1)
    return {
        'side_and_place': sum(side and place for side, place in marks) / named,
        'side': sum(side for side, _ in marks) / named,
        'place': sum(place for _, place in marks) / named,
        'named_lesions': len(marks),
    }


def _mark(
    case: Mapping[str, Any], report: str, matcher: MentionMatcher
) -> Iterator[tuple[bool, bool]]:
    """Whether the side and the place are right, for each true lesion that the report asserts."""
    tokens = tokenize(report)
    side_is_right = {'left', 'right'}.intersection(tokens) == {case['side']}
    stated: dict[str, set[str]] = {}
    for span in split_sentences(tokens):
        sentence = tokens[span.start : span.stop]
        for mention in matcher.find(sentence):
            if mention.is_asserted:
                stated.setdefault(mention.disease, set()).update(PLACE_WORDS.intersection(sentence))
    for lesion in case['lesions']:
        if lesion['disease'] in stated:
            yield side_is_right, stated[lesion['disease']] == set(lesion['place'].split())
