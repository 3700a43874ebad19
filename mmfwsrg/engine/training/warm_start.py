"""Starts from another run: `extractor_from` keeps its extractor, and `load_from` trains on."""

from dataclasses import replace
from pathlib import Path

from mmengine import Config

from mmfwsrg.datasets.dataset import CaseDataset
from mmfwsrg.datasets.fingerprints import merged
from mmfwsrg.datasets.protocol import Protocol
from mmfwsrg.errors import UserError, some
from mmfwsrg.models import ReportGenerator
from mmfwsrg.progress import say

from ..checkpoint import Checkpoint, has_same_training_cases, load_checkpoint
from ..model_spec import ModelSpec

BY_CLASS = ('.rows', '.statistics.', '.log_priors')
"""The weights that have a row for each disease."""


def warm_start(
    config: Config,
    spec: ModelSpec,
    model: ReportGenerator,
    data: CaseDataset,
    protocol: Protocol,
    resumed: Checkpoint | None,
) -> ModelSpec:
    """Returns the spec, which now also knows the frames that the other model learned from."""
    if not (source := config.extractor_from or config.load_from):
        return spec
    if resumed:
        return replace(spec, fingerprints=resumed.spec.fingerprints)
    if not Path(source).is_file():
        raise UserError(f'{source} does not exist. Give the model.pth of another run.')
    donor = load_checkpoint(source, 'cpu')
    if config.extractor_from:
        _reuse_extractor(donor, spec, model, protocol, source)
        spec = replace(spec, keep_shape=donor.spec.keep_shape)
    else:
        _load_weights(donor, model, data, source)
    theirs = donor.spec.fingerprints
    if not theirs and config.load_from:
        say(f'Note: {source} does not record its frames, so `test` cannot leave its patients out.')
    if donor.teacher.network.diseases.shots:  # The paper's steps have trained on the support.
        theirs = merged(
            theirs, {'train': [x for own in theirs.get('taught', {}).values() for x in own]}
        )
    return replace(spec, fingerprints=merged(spec.fingerprints, theirs))


def _reuse_extractor(
    donor: Checkpoint, spec: ModelSpec, model: ReportGenerator, protocol: Protocol, source: str
) -> None:
    ours, theirs = (
        (own.model.get('extractor'), own.canvas, network.diseases.names)
        for own, network in ((spec, model), (donor.spec, donor.teacher.network))
    )
    if ours != theirs or not has_same_training_cases(donor.spec, protocol):
        raise UserError(
            f'{source} has another extractor, canvas, classes or training cases than this config. '
            'Use the same settings, or leave out extractor_from.'
        )
    model.extractor.load_state_dict(donor.model.extractor.state_dict())


def _load_weights(
    donor: Checkpoint, model: ReportGenerator, data: CaseDataset, source: str
) -> None:
    """Class rows start afresh if the diseases differ, and a decoder if its words or sizes do."""
    network = donor.teacher.network
    if held_out := set(network.diseases.names) & {*data.split.val, *data.split.novel}:
        raise UserError(f'{source} was trained on {some(held_out)}, which this run must not know.')
    ours, theirs = model.state_dict(), network.state_dict()
    fitting = {k: v for k, v in theirs.items() if k in ours and v.shape == ours[k].shape}
    extractor = {k for k in {*ours, *theirs} if k.startswith('extractor.')}
    decoder = {k for k in ours if k.startswith(('case_encoder.', 'report_head.'))}
    if network.diseases.names != model.diseases.names:
        extractor = {k for k in extractor if not any(part in k for part in BY_CLASS)}
    if wrong := sorted(extractor - fitting.keys()):
        raise UserError(
            f'{source} has another extractor than this config: {len(wrong)} weights differ, such '
            f'as {wrong[0]}. Use the same model.extractor, or set `pretrained` for a backbone.'
        )
    if network.vocabulary.words != model.vocabulary.words or not decoder <= fitting.keys():
        decoder = set()
    model.load_state_dict({k: fitting[k] for k in extractor | decoder}, strict=False)
    say(f'Starting from {len(extractor | decoder)} of the {len(theirs)} tensors of {source}.')
