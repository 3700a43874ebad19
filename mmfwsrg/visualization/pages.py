"""A self-contained HTML page with a case's report beside its evidence."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmfwsrg.structures import Case, CaseReport, Frame

from .colours import Colours, disease_colours, legend
from .highlights import best_frame, best_of_each_disease, best_of_each_sentence
from .pictures import embed_frames
from .rendering import render, write_html


def write_page(
    path: Path,
    case: Case,
    report: CaseReport,
    colours: Colours,
    taught: Mapping[str, int],
    show_truth: bool = False,
) -> None:
    write_html(path, page_html(case, report, colours, taught, show_truth, has_index=True))


def page_html(
    case: Case,
    report: CaseReport,
    colours: Colours,
    taught: Mapping[str, int],
    show_truth: bool = False,
    has_index: bool = False,
) -> str:
    """`taught` gives each taught disease's number of examples.

    Without `show_truth`, the page holds nothing of the reference report or the true boxes.
    """
    diseases = [lesion.disease for lesion in best_of_each_disease(report.lesions)]
    colours = disease_colours(diseases, colours)
    colours = {name: colours[name] for name in diseases}
    numbers = {frame.name: i for i, frame in enumerate(case.frames)}
    pictures, details = zip(*embed_frames(case, report))
    data = {
        'threshold': report.threshold,
        'linked': report.linked,
        'start': numbers[best_frame(case, report).name],
        'diseases': legend(colours),
        'sentences': [sentence.lesions for sentence in report.sentences],
        'frames': [_frame_data(*pair, show_truth) for pair in zip(case.frames, details)],
        # Rows, not objects: a long case has tens of thousands of lesions.
        'lesions': [
            (x.id, numbers[x.frame], diseases.index(x.disease), x.score, int(x.counted), x.bbox)
            + (x.origin,) * (x.origin != 'model')
            for x in report.lesions
        ],
    }
    return render(
        'case.html',
        case=case,
        report=report,
        taught=taught,
        show_truth=show_truth,
        has_index=has_index,
        colours=colours,
        sentences=zip(report.sentences, best_of_each_sentence(report)),
        pictures=pictures,
        data=data,
    )


def _frame_data(frame: Frame, details: list[dict[str, Any]], show_truth: bool) -> dict[str, Any]:
    return {
        **{key: getattr(frame, key) for key in ('name', 'width', 'height')},
        'details': details,
        'unannotated': show_truth and not frame.annotated,
        'truth': [
            {'disease': box.disease, 'ignore': box.ignore, 'bbox': box.bbox}
            for box in (frame.boxes if show_truth else ())
        ],
    }
