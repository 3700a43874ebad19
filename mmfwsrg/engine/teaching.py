"""Teaching from a user's own folder, through the same adaptation that `test` scores."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torchvision.ops import box_iou

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.folder import load_dataset
from mmfwsrg.datasets.loader import one_case_each
from mmfwsrg.datasets.protocol import make_protocol
from mmfwsrg.errors import UserError
from mmfwsrg.progress import say
from mmfwsrg.structures import Case, CaseReport, ClassSplit, Dataset, Disease, Frame
from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.tokenizer import tokenize

from .adaptation import adapt
from .checkpoint import Checkpoint
from .lesson import annotated_frames
from .prediction import Job, run_jobs


def teach(
    checkpoint: Checkpoint, support: Path, data: Path | None
) -> tuple[Checkpoint, dict[str, tuple[int, int]]]:
    """The new checkpoint, and for each new disease the support lesions found and given."""
    if checkpoint.model.extractor.threshold is None:
        raise UserError('This model has no detector, so boxes cannot teach it. Use another config.')
    dataset, cache = load_dataset(support), FrameCache(checkpoint.recipe.canvas)
    for note in dataset.notes:
        say(f'Note: {note}')
    diseases = new_diseases(dataset, checkpoint.model.diseases.known)
    names = [disease.name for disease in diseases]
    # A frame on which nothing is drawn may simply not have been looked at.
    frames = [frame for frame in annotated_frames(dataset.cases) if frame.diseases]
    seen = training_cases(checkpoint, data) if data else ()
    taught = adapt(checkpoint, diseases, frames, cache, seen)
    cases = one_case_each(frames)
    [answers] = run_jobs([Job(taught.model, cases)], cache, taught.recipe.search)
    return taught, {name: count_found(name, frames, answers.on(cases)) for name in names}


def new_diseases(support: Dataset, known: Sequence[Disease]) -> list[Disease]:
    """Boxes of known diseases may lie beside those of new ones, under exactly their names."""
    boxed = {name for case in support.cases for name in case.diseases}
    new = [d for d in support.diseases if d.name in boxed - {k.name for k in known}]
    if not boxed:
        raise UserError(f'{support.root} has no box. Draw one around each lesion of the disease.')
    if not new:
        raise UserError(
            f'The model already knows {", ".join(map(repr, sorted(boxed)))}. Give the disease '
            'a new name, or teach the checkpoint from before it was added.'
        )
    for index, disease in enumerate(new):
        matcher = MentionMatcher([*known, *new[:index]])
        for spelling in (disease.name, *disease.aliases):
            for mention in matcher.find(tokens := tokenize(spelling)):
                if mention.end - mention.start == len(tokens):
                    raise UserError(
                        f'{spelling!r} clashes with the disease {mention.disease!r}: a report '
                        'could not tell them apart. Use that exact name, or a distinct one.'
                    )
    if known_too := sorted(boxed - {disease.name for disease in new}):
        say(f'The model already knows {", ".join(known_too)}; those boxes serve as known lesions.')
    return new


def training_cases(checkpoint: Checkpoint, root: Path) -> Sequence[Case]:
    diseases, trained_on = checkpoint.model.diseases, checkpoint.recipe.trained_on
    seen = [name for name in diseases.names if name not in diseases.shots]
    dataset = load_dataset(root)
    present = [disease.name for disease in dataset.diseases]
    if missing := [name for name in seen if name not in present]:
        raise UserError(f'{root} lacks the seen diseases {missing}. Give the training dataset.')
    classes = ClassSplit(tuple(seen), novel=tuple(name for name in present if name not in seen))
    protocol = make_protocol(
        dataset, classes, 1, trained_on['seed'], draws=0, level=trained_on['level']
    )
    if not (cases := protocol.train):
        raise UserError(f'{root} has no training case. Give the training dataset.')
    return cases


def count_found(
    disease: str, frames: Sequence[Frame], reports: Sequence[CaseReport]
) -> tuple[int, int]:
    hits = []
    for frame, report in zip(frames, reports):
        true = [box.bbox for box in frame.boxes if box.disease == disease and not box.ignore]
        said = [x.bbox for x in report.counted if x.disease == disease]
        overlaps = box_iou(*(torch.tensor(boxes).view(-1, 4) for boxes in (true, said)))
        hits += (overlaps >= 0.5).any(1).tolist()
    return sum(hits), len(hits)
