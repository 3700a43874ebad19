"""The whole toolbox on synthetic angiograms."""

import shutil
from collections.abc import Collection
from pathlib import Path

from mmengine import Config

from mmfwsrg.engine.checkpoint import load_checkpoint
from mmfwsrg.engine.testing.pipeline import TestRun, run_test
from mmfwsrg.engine.testing.results import colours_of, save_test_run, show_test_run, summary
from mmfwsrg.engine.training.pipeline import train
from mmfwsrg.errors import UserError
from mmfwsrg.files import read_json, set_aside, write_json, write_text
from mmfwsrg.progress import say
from mmfwsrg.visualization.plots import plot_cases

from .synthetic import score_places, write_angiograms

DRAWS = 3
MARK = '.mmfwsrg-demo'


def run_demo(config: Config, out: Path, cases: int, device: str | None = None) -> None:
    make_room(out)
    say(f'1/4 Drawing {cases} synthetic angiograms, with templated reports.')
    write_angiograms(root := out / 'data', cases=cases)
    config.data.root = str(root)
    say('2/4 Training on the seen diseases.')
    train(config, out, device=device)
    say('3/4 Teaching the novel diseases from five frames each, and testing.')
    test_run, scores = run_test(
        config, load_checkpoint(out / 'model.pth', device), out, draws=DRAWS
    )
    assert scores is not None
    results = save_test_run(test_run, scores, config, out)
    say('4/4 Writing pages.')
    index = show_test_run(test_run, out / 'pages')
    examples = list(zip(test_run.draws[0].mix.cases, test_run.draws[0].mix.reports))
    novel = [example for example in examples if example[0].diseases & test_run.shots.keys()]
    plot_cases(out / 'cases.png', novel[:4], colours_of(test_run))
    frames = {frame.name for frame in test_run.protocol.draws[0].support_frames()}
    write_support(root, frames, out / 'support')
    say(f'\n{summary(results)}\n{places(test_run)}\n')
    for case, report in novel[:2]:
        truth = ', '.join(sorted(case.diseases))
        say(f'{case.id} has {truth}. The model writes:\n  {report.report}')
    say(f'\nAll data here is synthetic. Open {index} and {out / "cases.png"}.')


def make_room(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)  # Until then, `new/../old` would look empty.
    present = [path.name for path in out.glob('*') if path.name not in (MARK, 'earlier')]
    if present and not (out / MARK).exists():
        raise UserError(f'{out} holds other files. Give --out a new or empty folder.')
    if shelf := set_aside(out, present):
        say(f'The earlier demo is now in {shelf}.')
    write_text(out / MARK, '')


def places(test_run: TestRun) -> str:
    texts = ({report.case: report.report for report in draw.mix.reports} for draw in test_run.draws)
    scores = [score_places(test_run.data.dataset.root, reports) for reports in texts]
    share, count = (
        sum(s[k] for s in scores) / len(scores) for k in ('side_and_place', 'named_lesions')
    )
    return f'Side and place are right for {share:.1%} of {count:.0f} named lesions.'


def write_support(root: Path, frames: Collection[str], out: Path) -> None:
    """A folder to try `teach` on: these frames and their boxes, and no report."""
    coco = read_json(root / 'annotations.json')
    images = [image for image in coco['images'] if image['file_name'] in frames]
    for image in images:
        (target := out / 'images' / image['file_name']).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(root / 'images' / image['file_name'], target)
    ids = {image['id'] for image in images}
    boxes = [box for box in coco['annotations'] if box['image_id'] in ids]
    content = {'images': images, 'annotations': boxes, 'categories': coco['categories']}
    used = {image.get('case_id') for image in images}
    cases = [
        {'id': c['id'], 'patient_id': c.get('patient_id')} for c in coco['cases'] if c['id'] in used
    ]
    write_json(out / 'annotations.json', content | {'cases': cases})
