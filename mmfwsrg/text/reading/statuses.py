"""What a sentence says of each of its words. Every step is one pass, so the time is linear."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate

from . import cues


class Status(StrEnum):
    """Where a report says several things of one disease, the earliest of these holds."""

    PRESENT = 'present'
    UNCERTAIN = 'uncertain'
    ABSENT = 'absent'
    NOT_CURRENT = 'not_current'
    """History, family, resolved, or a question asked."""


# A stronger cue outranks a weaker one: "no history of" and "nothing to suggest" both deny.
_BY_STRENGTH = (Status.PRESENT, Status.UNCERTAIN, Status.NOT_CURRENT, Status.ABSENT)
_STRENGTHS = {'doubt': 1, 'either': 1, 'past': 2, 'denial': 3}
_GRANTED = len(_BY_STRENGTH)


def read_statuses(tokens: Sequence[str]) -> list[Status]:
    """One for each lower-case token of a sentence."""
    text = ' '.join(tokens)
    marks = bytearray(len(text) + 1)
    for start, end in _statements(text):
        _mark(text, start, end, marks)
    offsets = accumulate((len(token) + 1 for token in tokens), initial=0)
    return [_BY_STRENGTH[marks[offset] % _GRANTED] for offset, _ in zip(offsets, tokens)]


def _mark(text: str, start: int, end: int, marks: bytearray) -> None:
    """A cue reaches ahead to the end of its statement or bracket, or back to its subject."""
    ahead, outer, done, subject = 0, [], start, start
    for cue in cues.CUE.finditer(text, start, end):
        kind = str(cue.lastgroup)
        strength = _STRENGTHS.get(kind.split('_')[0], 0)
        marks[done : cue.end()] = bytes([ahead]) * (cue.end() - done)
        done = cue.end()
        if kind == 'granted':
            marks[cue.start() : done] = bytes([_GRANTED]) * len(cue[0])
        elif kind == 'opening':
            outer.append(ahead)
        elif kind == 'closing':
            ahead = outer.pop() if outer else ahead
        elif kind == 'accompanied':  # "A cyst with a halo that is not seen" leaves the cyst.
            subject = done
        elif kind.endswith('behind') or kind == 'either':
            marks[subject:done] = bytes(max(mark, strength) for mark in marks[subject:done])
            ahead, subject = max(ahead, strength) if kind == 'either' else 0, done
        elif strength:
            ahead = strength if kind == 'doubt_ahead_despite_not' else max(ahead, strength)
            subject = done
    marks[done:end] = bytes([ahead]) * (end - done)


@dataclass(frozen=True, slots=True)
class _Piece:
    """The words between two joints, and the kind of the joint before them."""

    joint: str
    start: int
    end: int
    text: str

    @property
    def has_cue(self) -> bool:
        kinds = (str(cue.lastgroup).split('_')[0] for cue in cues.CUE.finditer(self.text))
        return any(kind in _STRENGTHS for kind in kinds)


@dataclass(slots=True)
class _Statement:
    start: int
    items: int = 0
    has_verb: bool = False
    has_cue: bool = False
    is_finished: bool = False
    is_summary: bool = False

    def add(self, piece: _Piece) -> None:
        self.items += 1
        self.has_verb |= bool(cues.VERB.search(piece.text))
        self.has_cue |= piece.has_cue
        self.is_summary = bool(cues.SUMMARY.search(piece.text))
        self.is_finished = bool(cues.PREDICATE_END.search(piece.text))


def _pieces(text: str) -> Iterator[_Piece]:
    joint, start = 'stop', 0
    for found in cues.JOINT.finditer(text):
        if not found['kept']:
            end = max(start, found.start() - 1)
            yield _Piece(joint, start, end, text[start:end])
            joint = ', and' if found[0] == ', and' else str(found.lastgroup)
            start = min(found.end() + 1, len(text))
    yield _Piece(joint, start, len(text), text[start:])


def _statements(text: str) -> Iterator[tuple[int, int]]:
    """A comma or an "and" either goes on with a list or starts another statement."""
    pieces = list(_pieces(text))
    closers, closer = [], ('', False)
    for piece in reversed(pieces):
        if piece.joint == 'stop' or cues.OPENER.match(piece.text):
            closer = '', False
        elif piece.joint != 'comma':
            closer = piece.joint, bool(cues.VERB.search(piece.text))
        closers.append(closer)
    statement, end = _Statement(0), 0
    for piece, closer in zip(pieces, reversed(closers)):
        if not _continues_list(statement, piece, *closer):
            yield statement.start, end
            statement = _Statement(piece.start)
        statement.add(piece)
        end = piece.end
    yield statement.start, end


def _continues_list(before: _Statement, item: _Piece, closer: str, closes_with_verb: bool) -> bool:
    """`closer` is the "and" or "or" that would close the list, if there is one."""
    if item.joint == 'stop' or cues.OPENER.match(item.text):
        return False
    if item.joint == 'or':
        return True
    has_verb = bool(cues.VERB.search(item.text))
    if before.is_finished or (has_verb and (before.has_verb or item.joint == 'comma')):
        return False
    if closer == 'or':
        return True
    if before.is_summary or (before.has_cue and cues.STATE.search(item.text)):
        return False
    if (before.has_verb and closes_with_verb) or cues.DESCRIBED.match(item.text):
        return not before.has_cue and not before.has_verb and not (item.has_cue and not closer)
    if item.joint == ', and' and before.items == 1:
        return not has_verb
    has_own_place = before.items == 1 and cues.PLACE.search(item.text)
    return bool(closer) or not (has_own_place or item.has_cue)
