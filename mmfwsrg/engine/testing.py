"""Adds the novel diseases for each draw of support, and scores the three settings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from mmengine import Config

from mmfwsrg.datasets.protocol import Draw, Protocol, Target
from mmfwsrg.errors import UserError
from mmfwsrg.evaluation.scorer import Predicted
from mmfwsrg.evaluation.setting import DrawOutcome
from mmfwsrg.progress import say
from mmfwsrg.structures import Case
from mmfwsrg.teaching import ClosedFormTeacher
from mmfwsrg.teaching.imprinting.teacher import steps_of
from mmfwsrg.teaching.support import drawn_supports

from .checkpoint import Checkpoint, check_parts, digest, has_same_training_cases, plain
from .config import Data, closed_form_settings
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
    force: bool = False,
) -> Trial:
    """Only data, protocol, teaching, search and precision come from the config."""
    data = Data.of(config)
    protocol = data.protocol(draws=draws, target=target, pinned=pinned)
    check_fit(checkpoint, data, protocol)
    checkpoint = as_configured(checkpoint, config, quick)
    recipe, base = checkpoint.recipe, checkpoint.teacher
    base.set_precision(config.amp)
    cases = protocol.train if base.needs_data and not quick else ()

    def jobs() -> Iterator[Job]:
        yield Job(base, [*protocol.seen, *(c for d in protocol.draws for c in d.mix)])
        for number, draw in enumerate(protocol.draws, 1):
            say(f'Draw {number}: teaching {", ".join(taught(draw)) or "nothing"}')
            teacher = base.add(drawn_supports(data.dataset, draw), cases, draw.seed)
            yield Job(teacher, draw.novel, taught(draw))
            yield Job(teacher, draw.mix)

    def predicted(answers: Answers, cases: Sequence[Case]) -> Predicted:
        return Predicted(cases, answers.on(cases))

    before, *after = run_jobs(jobs(), recipe.frame_cache(), checkpoint.reporter(force))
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


def as_configured(checkpoint: Checkpoint, config: Config, quick: bool) -> Checkpoint:
    """The checkpoint with the config's search and way of teaching."""
    settings, teacher, steps = closed_form_settings(config), checkpoint.teacher, config.adaptation
    recipe = replace(checkpoint.recipe, search=plain(config.search))
    if settings and isinstance(teacher, ClosedFormTeacher):
        settings = replace(
            settings, encoder=teacher.settings.encoder, layers=teacher.settings.layers
        )
        return replace(checkpoint, recipe=recipe, teacher=replace(teacher, settings=settings))
    if settings:
        say('Note: this checkpoint has no frozen encoder, so it teaches by its own steps.')
        steps = recipe.adaptation
    recipe = replace(recipe, adaptation=plain(steps_of(steps, with_data=not quick)))
    check_parts(recipe)
    return replace(
        checkpoint, recipe=recipe, teacher=Checkpoint.of(recipe, teacher.network).teacher
    )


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
