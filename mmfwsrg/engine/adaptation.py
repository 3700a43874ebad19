"""The fourth seam: a copy of the model that knows more diseases (Section 2.0.6)."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from mmengine.dist import broadcast

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.errors import UserError
from mmfwsrg.models import ReportGenerator
from mmfwsrg.models.detector import LesionDetector
from mmfwsrg.models.extractor import with_parts
from mmfwsrg.options import Config
from mmfwsrg.registry import ADAPTATION_STEPS, build
from mmfwsrg.structures import Case, Disease, Frame
from mmfwsrg.text.embeddings import embed_names

from .checkpoint import Checkpoint
from .lesson import Lesson


@contextmanager
def seeded(seed: int) -> Iterator[random.Random]:
    with torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_available() else []):
        torch.manual_seed(seed)
        yield random.Random(seed)


def measure_regions(model: ReportGenerator, cases: Sequence[Case], cache: FrameCache) -> None:
    """Stores what teaching needs to know of the training regions."""
    if isinstance(model.extractor, LesionDetector):
        with seeded(0) as rng:
            lesson = Lesson(model.eval(), 0, (), cases, cache, rng)
            model.extractor.bbox_head.statistics.measure(*lesson.regions(lesson.few_frames(12)))


def steps_of(adaptation: Sequence[Config], with_data: bool) -> list[Config]:
    """Without training data, the steps that need it are left out."""
    return [s for s in adaptation if with_data or not build(s, ADAPTATION_STEPS).needs_data]


def adapt(
    checkpoint: Checkpoint,
    diseases: Sequence[Disease],
    support: Sequence[Frame],
    cache: FrameCache,
    seen: Sequence[Case] = (),
    seed: int = 0,
) -> Checkpoint:
    """Leaves `checkpoint` as it is. `seen` are training cases, for the steps that need them."""
    if not diseases:
        return checkpoint
    model, recipe = checkpoint.model.eval(), checkpoint.recipe
    strange = [d.name for d in diseases if d.name not in model.diseases.by_name()]
    embeddings = embed_names(strange, recipe.text_encoder) if strange else torch.zeros(0)
    if strange and embeddings.shape[1] != model.diseases.width:
        raise UserError(f'{recipe.text_encoder} is not the text encoder that trained this model.')
    shots = {d.name: sum(d.name in frame.diseases for frame in support) for d in diseases}
    with seeded(seed) as rng:
        taught = with_parts(
            model,
            diseases=model.diseases.extended(diseases, dict(zip(strange, embeddings)), shots),
            extractor=model.extractor.with_more_rows(len(diseases)),
        )
        first_new = len(model.diseases.known)
        lesson = Lesson(taught, first_new, support, seen, cache, rng)
        for step in steps_of(recipe.adaptation, bool(seen)):
            build(step, ADAPTATION_STEPS)(lesson)
    # Each process did the same work, but a GPU's sums may differ in their last bits.
    for value in taught.extractor.state_dict().values():
        broadcast(value)
    return checkpoint.with_model(taught.eval())
