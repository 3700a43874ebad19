"""Writes a synthetic download of FFA-IR's size, for timing: `python ffair_scale.py RAW [TIMES]`."""

import os
import sys
from pathlib import Path

from data_files import LESION, dump, save

from mmfwsrg.io.converters.ffair_classes import NOVEL, SEEN

CASES, FRAMES, BOXED_CASES, BOXES = 766, 47_247, 315, 12_166
CODES = (*SEEN, *NOVEL, *range(50, 56))


def write_download(raw: Path, times: int) -> None:
    """The frames of a case are hard links to one tiny JPEG."""
    cases = [[] for _ in range(CASES * times)]
    for i in range(FRAMES * times):
        m, n = divmod(i, len(cases))
        cases[n].append(f'case_{n}/{m}.jpeg')
    for first, *rest in cases:
        save(raw / 'FFAIR' / first)
        for path in rest:
            os.link(raw / 'FFAIR' / first, raw / 'FFAIR' / path)
    boxes = {}
    for i in range(BOXES * times):
        m, n = divmod(i, BOXED_CASES * times)
        boxes[cases[n][m]] = [[CODES[n % len(CODES)], *LESION]]
    reports = {
        f'case_{n}': {'Image_path': paths, 'En_Report': 'A templated sentence. ' * 25}
        for n, paths in enumerate(cases)
    }
    dump(raw / 'ffair_annotation.json', {'train': reports, 'val': {}, 'test': {}})
    dump(raw / 'lesion_info.json', boxes)
    dump(raw / 'lesion_dict.json', {code: f'class {code}' for code in CODES})


if __name__ == '__main__':
    write_download(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)
