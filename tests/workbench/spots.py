"""Cases with bright spots, and a person who works on them."""

import numpy as np
from PIL import Image

from mmfwsrg.workbench.listing import Query, list_cases
from mmfwsrg.workbench.review import Edit, Review, Signature

SIDE, CASES, SPOTTED = 160, 12, 8
NAME = 'bright spot'


def spot_of(number):
    x, y = 14 + 12 * number, 100 - 11 * number
    return x, y, x + 44, y + 44


def write_cases(folder):
    """The first frame of each of the first `SPOTTED` cases has a spot. Case n gets the id n + 1."""
    noise = np.random.default_rng(0)
    for number in range(CASES):
        (home := folder / f'eye{number:02}').mkdir(parents=True)
        for frame in (1, 2):
            pixels = noise.integers(50, 70, (SIDE, SIDE), np.uint8)
            if number < SPOTTED and frame == 1:
                x1, y1, x2, y2 = spot_of(number)
                pixels[y1:y2, x1:x2] = 230
            Image.fromarray(pixels).save(home / f'{frame}.png')
    return folder


def finish(bench):
    while bench.background.step():
        pass


def box(bbox, origin='drawn', disease=NAME, frame=0, **more):
    return {'id': 'b', 'frame': frame, 'bbox': bbox, 'disease': disease, 'origin': origin, **more}


def change(bench, id_, **parts):
    revision, review = bench.cases.review(id_)
    bench.save(id_, revision, Review(**dict(review) | parts))
    return bench.report(id_)


def edit_of(line, text):
    return Edit(id='e', text=text, draft=line.draft, anchors=line.anchors)


def sign(bench, id_):
    """As the page does."""
    report = bench.report(id_).report
    numbers = {frame.name: number for number, frame in enumerate(report.frames)}
    accepted = [
        box(x.bbox, 'accepted', x.disease, numbers[x.frame], score=x.score, replaces=x.bbox)
        for x in report.counted
        if x.origin == 'model'
    ]
    signature = Signature(diseases=list(bench.diseases.colours), text=report.report)
    return change(
        bench, id_, boxes=[*bench.cases.review(id_)[1].boxes, *accepted], signature=signature
    )


def teach(bench, shots=4):
    for number in range(shots):
        change(bench, number + 1, boxes=[box(spot_of(number))])
    bench.diseases.teach(NAME)


def listed(bench, **query):
    return list_cases(bench.db, Query(**query), bench.model.threshold)['cases']


def export(bench, kind, **options):
    from mmfwsrg.workbench.exports import Request

    bench.exports.start(Request(kind=kind, **options)).join()
    return bench.exports.last
