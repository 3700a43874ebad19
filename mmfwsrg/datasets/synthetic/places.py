"""The places of the fundus, and how often reports put a lesion in the right one."""

import re
from collections.abc import Mapping
from pathlib import Path

from mmfwsrg.files import read_json

PLACES = {
    'central': (0, 0),
    'superior temporal': (-1, -1),
    'superior nasal': (1, -1),
    'inferior temporal': (-1, 1),
    'inferior nasal': (1, 1),
}
"""Each place's direction from the centre: towards the nose, and down."""


def score_places(root: Path, reports: Mapping[str, str]) -> dict[str, float | int]:
    truth = {case['id']: case for case in read_json(root / 'annotations.json')['cases']}
    marks = []
    for case_id, report in reports.items():
        case, text = truth[case_id], report.lower()
        side = set(re.findall(r'\b(left|right) eye\b', text)) == {case['side']}
        for lesion in case['lesions']:
            naming = [
                s for s in text.split('.') if lesion['disease'] in s and not re.search(r'\bno\b', s)
            ]
            if naming:
                marks.append(
                    side and all([p for p in PLACES if p in s] == [lesion['place']] for s in naming)
                )
    return {'side_and_place': sum(marks) / max(len(marks), 1), 'named_lesions': len(marks)}
