"""Which words of a report are denied: a cue reaches to the edge of its clause."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

NAME = 'NAME'
"""Stands for each token of a disease's name, so that the name's own words are no cues."""


def _phrases(pattern: str) -> re.Pattern[str]:
    """Matches whole tokens of a text in which single spaces part them."""
    return re.compile(rf'(?<!\S)(?:{pattern})(?!\S)')


_NO_NOUN_FOLLOWS = '(?= (?:in|on|from|at|,|and) | ?$)'
_SEEN = (
    'seen|present|observed|found|noted|detected|identified|shown|demonstrated|visuali[sz]ed'
    f'|appreciated|(?:visible|evident|apparent|obvious){_NO_NOUN_FOLLOWS}'
)
_BE = 'is|are|was|were|be|been'
_FALSE_CUE = (
    r"(?:not|cannot|can't) (?:be )?(?:\w+ly )?(?:excluded?|ruled? out|resolved|only)"
    r'|(?:no|not|without) (?:\w+ )?(?:changed?|increased?|decreased?|doubt) (?:in|of)'
    r'|(?:partly|partially|nearly|almost) (?:resolved|disappeared)'
)
_CUE_AFTER = (
    rf"(?:not|never|cannot|\w+n't|no longer) (?:(?:be|been|yet|\w+ly) )*(?:{_SEEN})"
    rf'|(?:{_BE}|:) (?:\w+ly )?absent|absent{_NO_NOUN_FOLLOWS}'
    rf'|(?:{_BE}) negative(?! for)|: (?:no|none|negative|nil)(?= ,|$)'
    r'|ruled out|excluded|(?:has|have|had) (?:\w+ly )?(?:resolved|disappeared)|resolved$'
)
_CUE_BEFORE = (
    r"no|not|\w+n't|without|neither|nor|never|absent|absence of|negative for|free (?:of|from)"
    r'|lack of|lacks|none of|rules out|excludes'
)
_CUE = _phrases(f'(?P<false>{_FALSE_CUE})|(?P<after>{_CUE_AFTER})|(?P<before>{_CUE_BEFORE})')
_CLAUSE_END = _phrases(
    r'[.!?;]|but|however|although|though|whereas|while|which|except|(?:apart|aside) from'
    r'|other than|besides|(?<!for )(?<!of ):(?! (?:no|none|negative|nil|absent)(?: [.,;]|$)| not )'
)
_JOINT = _phrases(r'(?:, )?(?:and / or|and|or|nor)|,')
_VERB = _phrases(rf'{_BE}|{_SEEN}|absent|has|have|shows?|showed|appears?|appeared|remains?')
_PREDICATE_END = _phrases(rf'{_SEEN}|absent|excluded|ruled out|: (?:no|none|negative|nil)')
_OPENER = _phrases(
    'there|it|this|these|with|only|just|also|then|showing|suggesting|indicating|representing'
    '|likely|probably|possibly|consistent|compatible|suggestive|accompanied'
)
_QUANTITY = _phrases(r'an?|the|some|several|multiple|many|few|scattered|one|two|three|\d+')
_PLACE = _phrases('in|at|on|near|around')
_WITH = _phrases('with|without')


def negated(tokens: Sequence[str]) -> list[bool]:
    """One flag per lower-case token."""
    text = ' '.join(tokens)
    denied = bytearray(len(text) + 1)
    for start, end in _clauses(text):
        for cue in _CUE.finditer(text, start, end):
            if cue['before']:
                denied[cue.end() : end] = b'\1' * (end - cue.end())
            elif cue['after']:
                # "A cyst with a halo that is not seen" leaves the cyst standing.
                since = max([start, *(x.end() for x in _WITH.finditer(text, start, cue.start()))])
                denied[since : cue.start()] = b'\1' * (cue.start() - since)
                if cue[0] in ('ruled out', 'excluded') and text.startswith(NAME, cue.end() + 1):
                    denied[cue.end() : end] = b'\1' * (end - cue.end())
    offsets = accumulate((len(token) + 1 for token in tokens), initial=0)
    return [bool(denied[offset]) for offset, _ in zip(offsets, tokens)]


def _clauses(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for mark in _CLAUSE_END.finditer(text):
        yield from _split_at_joints(text, start, max(start, mark.start() - 1))
        start = min(mark.end() + 1, len(text))
    yield from _split_at_joints(text, start, len(text))


def _split_at_joints(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """A comma or an "and" either goes on with a list or starts another statement."""
    joints = list(_JOINT.finditer(text, start, end))
    ends = [*(joint.start() for joint in joints[1:]), end]
    items = [(joint[0], text[joint.end() : stop].strip()) for joint, stop in zip(joints, ends)]
    for index, joint in enumerate(joints):
        if not _continues_list(text[start : joint.start()], items[index:]):
            yield start, max(start, joint.start() - 1)
            start = min(joint.end() + 1, end)
    yield start, end


def _continues_list(before: str, items: Sequence[tuple[str, str]]) -> bool:
    """`items` holds each joint from this one on, with the words that follow it."""
    joint, item = items[0]
    closer, last = next((pair for pair in items if pair[0] != ','), ('', item))
    if _OPENER.match(item):
        return False
    if joint.endswith('or'):
        return True
    is_finished = any(NAME not in before[x.end() :] for x in _PREDICATE_END.finditer(before))
    if is_finished or (_VERB.search(before) and (_VERB.search(item) or _VERB.search(last))):
        return False
    if joint == ',' and _VERB.search(item):
        return False
    if closer.endswith('or'):
        return True
    if _QUANTITY.match(item) and _CUE.search(before):
        return False
    if joint == ', and' and ',' not in before:
        return not _VERB.search(item)
    return bool(closer) or not (_PLACE.search(item) or _CUE.search(item))
