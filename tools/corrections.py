"""Simulates a person at the workbench, from a dataset's true boxes, and prints what it gains.

The person boxes five frames, teaches, and then corrects five suggested cases in each round. Only
cases of the train split are touched, and AP is that of the test split.
"""

import argparse
import random
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import numpy as np
from scipy.stats import mannwhitneyu

from mmfwsrg.evaluation.metrics.detection import HIT_IOU, match
from mmfwsrg.io.folder import load_dataset
from mmfwsrg.structures import Case, Lesion
from mmfwsrg.structures.boxes import iou
from mmfwsrg.teaching.assessment import true_boxes
from mmfwsrg.workbench.listing import Query, list_cases
from mmfwsrg.workbench.reports import write_report
from mmfwsrg.workbench.review import PersonsBox, Review, Signature
from mmfwsrg.workbench.workbench import Workbench

SHOTS = CASES_A_ROUND = 5


@dataclass
class Person:
    bench: Workbench
    name: str
    truth: dict[int, Case]
    """By the workspace's id."""
    tested: list[int]
    is_thorough: bool
    """Whether they look for what the model missed, and mark the case as reviewed."""
    order: str = 'uncertainty'

    def run(self, seed: int, rounds: int) -> list[dict[str, float]]:
        have = [
            i for i, x in self.truth.items() if self.name in x.diseases and i not in self.tested
        ]
        chooser = random.Random(seed)
        for id_ in (first := chooser.sample(have, SHOTS)):
            frames = enumerate(self.truth[id_].frames)
            self.save(
                id_,
                self.drawn(id_, chooser.choice([n for n, x in frames if self.name in x.diseases])),
            )
        self.bench.diseases.teach(self.name)
        estimated = self.case_auc(first)
        finish(self.bench)
        results = [self.scores() | {'case AUC': self.case_auc(first), 'at once': estimated}]
        for _ in range(rounds):
            listed = self.listed(state='undecided', sort=self.order)
            for id_ in [x['id'] for x in listed if x['id'] not in self.tested][:CASES_A_ROUND]:
                self.correct(id_)
            self.bench.diseases.teach(self.name)
            finish(self.bench)
            results.append(self.scores())
        for id_ in self.truth:
            self.save(id_, [])
        self.bench.diseases.forget(self.name)
        finish(self.bench)  # Or the next draw would meet this one's candidates.
        return results

    def correct(self, id_: int) -> None:
        """Decides on the counted boxes and the best one, and completes each frame with a hit."""
        case, lesions, boxes = self.truth[id_], self.report(id_).lesions, []
        shown = [x for x in lesions if x.counted or x is lesions[0]]
        for number, frame in enumerate(case.frames):
            own, true = [x for x in shown if x.frame == frame.name], true_boxes(frame, self.name)
            false = [x for x in own if not iou([x.bbox], true).any()]
            boxes += [(number, x.bbox, 'rejected') for x in false]
            if self.is_thorough or len(false) < len(own):
                boxes += self.drawn(id_, number, own)
        self.save(
            id_, boxes, Signature(diseases=[self.name], text='') if self.is_thorough else None
        )

    def drawn(self, id_: int, number: int, offered: list[Lesion] | tuple[()] = ()) -> list[tuple]:
        """A box that fits is accepted as it is."""
        boxes = []
        for box in true_boxes(self.truth[id_].frames[number], self.name):
            fitting = [x.bbox for x in offered if iou([x.bbox], [box]).item() >= HIT_IOU]
            boxes.append((number, fitting[0], 'accepted') if fitting else (number, box, 'drawn'))
        return boxes

    def save(self, id_: int, boxes: list[tuple], signature: Signature | None = None) -> None:
        records = [
            PersonsBox(id=f'b{i}', frame=frame, bbox=box, disease=self.name, origin=origin)
            for i, (frame, box, origin) in enumerate(boxes)
        ]
        revision = self.bench.cases.review(id_)[0]
        self.bench.save(id_, revision, Review(boxes=records, signature=signature))

    def report(self, id_: int):
        return write_report(self.bench.cases, id_, self.bench.diseases.current).report

    def listed(self, **asked: str) -> list[dict]:
        query = Query(disease=self.name, weak=True, count=500, **asked)
        return list_cases(self.bench.db, query, self.bench.model.threshold)['cases']

    def case_auc(self, besides: list[int]) -> float:
        """Of the list's order, over all other cases of both splits."""
        scores = {x['id']: x['findings'][0]['score'] for x in self.listed(sort='score')}
        groups: dict[bool, list[float]] = {True: [], False: []}
        for id_ in self.truth.keys() - besides:
            groups[self.name in self.truth[id_].diseases].append(scores.get(id_, 0))
        return mannwhitneyu(*groups.values()).statistic / len(groups[True]) / len(groups[False])

    def scores(self) -> dict[str, float]:
        cases, reports = [self.truth[i] for i in self.tested], list(map(self.report, self.tested))
        named = np.array([bool(report.counted) for report in reports])
        has_it = np.array([self.name in case.diseases for case in cases])
        precision = match(cases, reports, {self.name: 0}).average_precision(
            np.ones((1, len(cases)))
        )
        return {
            'AP50': precision.item(),
            'recall': named[has_it].mean(),
            'false alarms': named[~has_it].mean(),
        }


def finish(bench: Workbench) -> None:
    while bench.background.step():
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='a dataset folder whose cases have a split')
    parser.add_argument('disease')
    parser.add_argument('--draws', type=int, default=10)
    parser.add_argument('--rounds', type=int, default=4)
    args = parser.parse_args()
    cases = {case.id: case for case in load_dataset(args.data).cases}
    with (
        tempfile.TemporaryDirectory() as workspace,
        closing(Workbench(None, args.data, Path(workspace))) as bench,
    ):
        finish(bench)
        truth = {id_: cases[name] for id_, name in bench.db.run('SELECT id, name FROM cases')}
        tested = [id_ for id_, case in truth.items() if case.split == 'test']
        for is_thorough in (False, True):
            print('Reviewing whole cases' if is_thorough else 'Deciding only on what is offered')
            person = Person(bench, args.disease, truth, tested, is_thorough)
            show([person.run(seed, args.rounds) for seed in range(args.draws)])


def show(draws: list[list[dict[str, float]]]) -> None:
    for number, results in enumerate(zip(*draws)):
        columns = {key: [x[key] for x in results] for key in results[0]}
        cells = (
            f'{key} {mean(x):.3f} ({min(x):.2f} to {max(x):.2f})' for key, x in columns.items()
        )
        print(f'  Round {number}:', ', '.join(cells), flush=True)


if __name__ == '__main__':
    main()
