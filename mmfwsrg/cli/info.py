"""`mmfwsrg info`."""

import argparse
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('checkpoint', type=Path)
    parser.add_argument('--json', action='store_true', help='print it for a program to read')
    options.add_import(parser)


def run(args: argparse.Namespace) -> None:
    from mmfwsrg.apis import ReportInferencer

    options.import_parts(args)
    info = ReportInferencer(args.checkpoint, device='cpu').info()
    print(json.dumps(info, indent=1) if args.json else '\n'.join(lines(info)))


def lines(info: Mapping[str, Any]) -> Iterator[str]:
    from mmfwsrg.teaching.assessment import Assessment, count

    data = info['trained_on']
    if not info['seen']:
        yield 'Not trained. It writes one plain sentence for each disease.'
    else:
        if data['cases']:
            yield (
                f'Trained on {count(data["cases"], "case")} ({count(data["frames"], "frame")}), '
                f'and validated on {data["validation_cases"]:,} more.'
            )
        if info['writer'] == 'decoder':
            yield f'It writes unchecked text, with {count(info["words"], "word")} from training.'
        if info['second_opinion']:
            yield "A second opinion, from the frozen encoder, checks the detector's boxes."
        if info['time_series']:
            yield 'It reads the frames of a case as a time series.'
    if info['encoder']:
        yield f'It is taught in closed form, on {info["encoder"]}.'
    elif info['steps']:
        yield f'It is taught by the steps {", ".join(info["steps"])}.'
    yield f'\nSeen diseases: {len(info["seen"])}'
    for name, scores in info['seen'].items():
        yield f'  {name}: {validated(scores)}'
    yield f'\nTaught diseases: {len(info["taught"])}'
    for name, facts in info['taught'].items():
        bare = [f'Taught from {count(facts["frames"], "frame")}, and not assessed.']
        yield '\n    '.join(
            [f'  {name}', *(Assessment(**facts).lines() if 'lesions' in facts else bare)]
        )
    if info['writer'] == 'phrases' and info['seen']:
        yield from phrase_lines(info)


def phrase_lines(info: Mapping[str, Any]) -> Iterator[str]:
    yield f'\nPhrases that it may write: {len(info["phrases"])}'
    if info['phrases']:
        yield '  On held-out patients: how often it was right, and how often written.'
        yield '  * Also for a taught disease.'
    for x in info['phrases']:
        mark = '*' if x['for_taught'] else ' '
        yield f'  {x["right"]:4.0%} of {x["written"]:<5,}{mark} {x["text"]}'
    yield from (f'  Standard: {text}' for text in info['standard'])
    yield from (f'  Measured: {text}' for text in info['changes'])


def validated(scores: Mapping[str, Any] | None) -> str:
    if scores is None:
        return 'its validation was not recorded'
    if not scores['cases']:
        return 'no validation case has it'
    boxes = '' if scores['bbox_mAP_50'] is None else f' and AP50 {scores["bbox_mAP_50"]:.2f}'
    return f'F1 {scores["disease_F1"]:.2f}{boxes}; validation cases with it: {scores["cases"]}'
