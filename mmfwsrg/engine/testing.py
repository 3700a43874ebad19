"""Adds the novel diseases for each draw of support, and scores the three settings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from mmengine import Config

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.protocol import Draw, Protocol, Target
from mmfwsrg.errors import UserError
from mmfwsrg.evaluation.scorer import Predicted
from mmfwsrg.evaluation.setting import DrawOutcome
from mmfwsrg.progress import say
from mmfwsrg.structures import Case

from .adaptation import adapt, steps_of
from .checkpoint import Checkpoint, check_parts, digest, has_same_training_cases, plain
from .config import Data
from .prediction import Answers, Job, run_jobs


@dataclass
class Trial:
    """A checkpoint's answers to one protocol."""

    data: Data
    protocol: Protocol
    checkpoint: Checkpoint
    seen: Predicted
    draws: list[DrawOutcome]

    @property
    def shots(self) -> dict[str, int]:
        """The number of examples of each disease taught in the first draw."""
        return {d: len(frames) for d, frames in self.protocol.draws[0].support.items() if frames}


def run_trial(
    config: Config,
    checkpoint: Checkpoint,
    draws: int = 1,
    target: Target = 'novel',
    pinned: Mapping[str, Sequence[str]] | None = None,
    quick: bool = False,
) -> Trial:
    """Only data, protocol, adaptation, search and precision come from the config."""
    data = Data.of(config)
    protocol = data.protocol(draws=draws, target=target, pinned=pinned)
    check_fit(checkpoint, data, protocol)
    steps = plain(steps_of(config.adaptation, with_data=not quick))
    recipe = replace(checkpoint.recipe, adaptation=steps, search=plain(config.search))
    check_parts(recipe)
    checkpoint, cache = Checkpoint(recipe, checkpoint.model), FrameCache(recipe.canvas)
    checkpoint.model.extractor.amp = config.amp
    seen = () if quick else protocol.train

    def jobs() -> Iterator[Job]:
        yield Job(checkpoint.model, [*protocol.seen, *(c for d in protocol.draws for c in d.mix)])
        for number, draw in enumerate(protocol.draws, 1):
            say(f'Draw {number}: teaching {", ".join(taught(draw)) or "nothing"}')
            diseases = [d for d in data.dataset.diseases if d.name in taught(draw)]
            frames = draw.support_frames()
            model = adapt(checkpoint, diseases, frames, cache, seen, draw.seed).model
            yield Job(model, draw.novel, taught(draw))
            yield Job(model, draw.mix)

    def predicted(answers: Answers, cases: Sequence[Case]) -> Predicted:
        return Predicted(cases, answers.on(cases))

    before, *after = run_jobs(jobs(), cache, recipe.search)
    outcomes = [
        DrawOutcome(
            taught(draw),
            predicted(novel, draw.novel),
            predicted(mix, draw.mix),
            predicted(before, draw.mix),
            mix.proposals,
        )
        for draw, novel, mix in zip(protocol.draws, after[::2], after[1::2])
    ]
    return Trial(data, protocol, checkpoint, predicted(before, protocol.seen), outcomes)


def taught(draw: Draw) -> list[str]:
    return [name for name, frames in draw.support.items() if frames]


def check_fit(checkpoint: Checkpoint, data: Data, protocol: Protocol) -> None:
    names, trained_on = checkpoint.model.diseases.names, checkpoint.recipe.trained_on
    if differing := sorted(set(names) ^ set(data.split.seen)):
        raise UserError(
            f'The checkpoint was made for other classes than the seen ones of {data.root}: they '
            f'differ in {differing}. Use the model.pth and the data.classes of one training run.'
        )
    same_data = trained_on['dataset'] == digest(data.dataset.cases)
    if same_data and not has_same_training_cases(checkpoint.recipe, protocol):
        raise UserError(
            'These settings divide the cases otherwise than training did, so training cases could '
            f'be scored. Use data.seed={trained_on["seed"]}, data.level={trained_on["level"]} and '
            'the same classes and splits. For other support, use --draws or --support.'
        )
