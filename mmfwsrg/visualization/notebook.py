"""A report beside its boxes, as HTML that a notebook shows without running any script."""

from collections import Counter

from PIL import ImageOps

from mmfwsrg.io.images.reader import read_frame
from mmfwsrg.structures import CaseReport, Frame

from .colours import Colours
from .overlays import READABLE_SIDE, draw_boxes
from .pictures import as_data_url
from .rendering import render

MOST_FRAMES = 4


def notebook_html(report: CaseReport, colours: Colours) -> str:
    """With the frames that have the most counted lesions, or else the middle one."""
    counts = Counter(lesion.frame for lesion in report.counted)
    boxed = {name for name, _ in counts.most_common(MOST_FRAMES)}
    frames = [x for x in report.frames if x.name in boxed] or [
        report.frames[len(report.frames) // 2]
    ]
    pictures = [(frame.name, _picture(frame, report, colours)) for frame in frames]
    return render('notebook.html', report=report, pictures=pictures)


def _picture(frame: Frame, report: CaseReport, colours: Colours) -> str:
    image = ImageOps.contain(read_frame(frame, READABLE_SIDE), (READABLE_SIDE, READABLE_SIDE))
    scale = image.width / frame.width
    own = ((x.bbox, x.disease) for x in reversed(report.counted) if x.frame == frame.name)
    boxes = [((a * scale, b * scale, c * scale, d * scale), name) for (a, b, c, d), name in own]
    return as_data_url(draw_boxes(image, boxes, colours))
