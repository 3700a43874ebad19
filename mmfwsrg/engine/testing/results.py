"""What `test` writes and prints."""

import hashlib
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mmengine import Config

from mmfwsrg import __version__
from mmfwsrg.datasets.protocol import Protocol
from mmfwsrg.evaluation.scorer import Predicted
from mmfwsrg.evaluation.scores import SAMPLES_FILE, Scores
from mmfwsrg.files import read_json, set_aside, write_json
from mmfwsrg.progress import progress, say
from mmfwsrg.teaching import ClosedFormTeacher
from mmfwsrg.visualization.colours import Colours, disease_colours
from mmfwsrg.visualization.gallery import Gallery

from ..checkpoint import Checkpoint, plain
from ..config_keys import TRAINING_KEYS
from .pipeline import TestRun

BLIND_CONTROLS = ('constant_report', 'name_all', 'shuffled_cases')
HEADLINES = (
    'cases',
    'disease_F1',
    'novel_disease_F1',
    'novel_false_alarms',
    'seen_disease_F1',
    'seen_disease_F1_before',
    'claim_precision',
    'claim_recall',
    'CIDEr',
    'BLEU_4',
    'METEOR',
    'bbox_mAP_50',
    'novel_bbox_mAP_50',
    'lesion_AP_50',
    'grounding_precision',
)


def save_test_run(
    test_run: TestRun, scores: Scores, config: Config, work_dir: Path
) -> dict[str, Any]:
    """Writes the results, setting earlier ones aside, and returns the content of metrics.json."""
    data, protocol = test_run.data, test_run.protocol
    results: dict[str, Any] = scores.to_json() | {'run': run_facts(test_run, config)}
    results['notes'] = [*data.dataset.notes, *protocol.notes, *test_run.notes, *results['notes']]
    keep_earlier_results(work_dir, protocol)
    write_json(work_dir / 'protocol.json', protocol.to_json())
    write_json(work_dir / 'predictions.json', predictions(test_run), indent=None)
    scored = (case for draws in test_run.settings().values() for x in draws for case in x.cases)
    write_json(work_dir / 'references.json', {case.id: case.report for case in scored})
    scores.save_samples(work_dir / SAMPLES_FILE)
    write_json(work_dir / 'metrics.json', results)
    return results


def keep_earlier_results(work_dir: Path, protocol: Protocol) -> None:
    """Only the protocol.json that `train` left for these same training cases is overwritten."""
    listed = work_dir / 'protocol.json'
    other = listed.exists() and read_json(listed).get('train') != [c.id for c in protocol.train]
    if other or (work_dir / 'metrics.json').exists():
        names = ['metrics.json', 'predictions.json', 'references.json', listed.name, SAMPLES_FILE]
        shelf = set_aside(work_dir, names)
        say(f'Earlier results are now in {shelf}.')


def predictions(test_run: TestRun) -> dict[str, Any]:
    def by_case(predicted: Predicted) -> dict[str, Any]:
        return {report.case: report.to_json() for report in predicted.reports}

    draws = [
        {'seed': draw.seed, 'novel': by_case(outcome.novel), 'mix': by_case(outcome.mix)}
        for draw, outcome in zip(test_run.protocol.draws, test_run.draws)
    ]
    return {'format': 1, 'seen': by_case(test_run.seen), 'draws': draws}


def run_facts(test_run: TestRun, config: Config) -> dict[str, Any]:
    spec, libraries = test_run.checkpoint.spec, ('torch', 'torchvision', 'mmdet', 'mmengine')
    teacher, is_taught = test_run.checkpoint.teacher, test_run.checkpoint.model.diseases.shots
    own = {key: value for key, value in config.to_dict().items() if key not in TRAINING_KEYS}
    stated = {key: spec.training[key] for key in TRAINING_KEYS if key in spec.training}
    stored = {key: getattr(spec, key) for key in ('model', 'writer', 'text_encoder')}
    return {
        'name': Path(config.filename).stem,
        'config': plain(own | stated | stored | {'amp': config.amp}),
        'checkpoint': weights_digest(test_run.checkpoint),
        'training': spec.training or None,
        'fold': test_run.protocol.fold and str(test_run.protocol.fold),
        'true_boxes': test_run.has_true_boxes,
        'taught_before': is_taught,
        'seed': test_run.protocol.seed,
        'shots': test_run.protocol.shots,
        'protocol': test_run.protocol.level,
        'adaptation': [] if is_taught else spec.adaptation,
        'closed_form': asdict(teacher.settings) if isinstance(teacher, ClosedFormTeacher) else None,
        'versions': {'mmfwsrg': __version__, **{name: version(name) for name in libraries}},
    }


def weights_digest(checkpoint: Checkpoint) -> str:
    digest = hashlib.sha256()
    for value in checkpoint.teacher.network.state_dict().values():
        digest.update(value.cpu().numpy().tobytes())
    return digest.hexdigest()[:16]


def summary(results: dict[str, Any]) -> str:
    """The main scores, each with the best that a control gets without the case's own frames."""
    prefix = 'val/' if 'val/mix/cases' in results['metrics'] else ''
    blind = [results['controls'][name] for name in BLIND_CONTROLS]

    def cell(key: str) -> str:
        value = results['metrics'].get(key)
        controls = [scores[key] for scores in blind if scores.get(key) is not None]
        if value is None or key.endswith('cases'):
            return '-' if value is None else f'{value:.0f}'
        return f'{value:.3f}' + (f' ({max(controls):.3f})' if controls else '')

    settings = [prefix + name for name in ('seen', 'novel', 'mix')]
    rows = [['', *settings], *([k, *(cell(f'{s}/{k}') for s in settings)] for k in HEADLINES)]
    table = [(f'{name:<24}' + ''.join(f'{x:<16}' for x in cells)).rstrip() for name, *cells in rows]
    legend = (
        'In brackets: the best of a constant report, naming every disease, and shuffled reports.'
    )
    return '\n'.join([*table, legend, *(f'Note: {note}' for note in results['notes'])])


def colours_of(test_run: TestRun) -> Colours:
    """Those that the model has once it is taught."""
    return disease_colours([*test_run.checkpoint.model.diseases.names, *sorted(test_run.shots)])


def show_test_run(test_run: TestRun, folder: Path) -> Path:
    """Pages for the mix cases of the first draw, with the truth. Returns the index."""
    mix = test_run.draws[0].mix
    gallery = Gallery(folder, colours_of(test_run), test_run.shots, show_truth=True)
    for case, report in zip(progress(mix.cases, 'Writing pages'), mix.reports):
        gallery.add(case, report)
    return gallery.finish({})
