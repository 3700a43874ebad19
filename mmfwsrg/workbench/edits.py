"""Keeps a person's sentences in a report that is written anew whenever its boxes change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from mmfwsrg.apis.interactive import CaseReport, Sentence, iou

from .review import Anchor, Edit

ALIKE = 0.5
"""How similar a new sentence must be to the one that a person replaced, to be replaced too."""


@dataclass(frozen=True)
class Line:
    sentence: Sentence
    """With no text, the person deleted it."""
    draft: str | None
    """What the model writes here now."""
    anchors: list[Anchor]
    edit: str | None = None


def apply_edits(report: CaseReport, edits: Sequence[Edit]) -> list[Line]:
    """No edit is lost or changed. One whose boxes or draft have changed is flagged."""
    numbers = {frame.name: number for number, frame in enumerate(report.frames)}
    anchors = {x.id: (numbers[x.frame], x.disease, x.bbox) for x in report.lesions}
    lines = [Line(x, x.text, sorted(anchors[id_] for id_ in x.lesions)) for x in report.sentences]
    pairs = [
        (_affinity(x, line), i, j) for i, x in enumerate(edits) for j, line in enumerate(lines)
    ]
    left = dict(enumerate(edits))
    for affinity, i, j in sorted(pairs, key=lambda pair: -pair[0]):
        if affinity and i in left and not lines[j].edit:
            edit, line = left.pop(i), lines[j]
            sentence = Sentence(
                edit.text, line.sentence.lesions, 'edited', not _is_same(edit, line)
            )
            lines[j] = replace(line, sentence=sentence, edit=edit.id)
    for edit in sorted(left.values(), key=lambda edit: edit.position):
        if edit.text:
            sentence = Sentence(edit.text, (), 'edited', flagged=edit.draft is not None)
            lines.insert(edit.position, Line(sentence, None, [], edit.id))
    return lines


def _is_same(edit: Edit, line: Line) -> bool:
    return edit.draft == line.draft and sorted(edit.anchors) == line.anchors


def _affinity(edit: Edit, line: Line) -> float:
    """0 unless the edit may stand for this line. A deletion never hides what nobody has read."""
    if _is_same(edit, line):
        return 4
    if not (edit.text and edit.anchors and line.anchors):
        return 0
    shares_disease = bool({x[1] for x in edit.anchors} & {x[1] for x in line.anchors})
    frames = [[a[0] == b[0] for b in line.anchors] for a in edit.anchors]
    shares_box = (iou([x[2] for x in edit.anchors], [x[2] for x in line.anchors]) * frames).any()
    likeness = SequenceMatcher(None, edit.draft or '', line.draft or '').ratio()
    is_related = likeness >= ALIKE and (shares_disease or shares_box)
    return likeness + shares_disease + shares_box if is_related else 0
