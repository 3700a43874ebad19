"""Scores the reports that a model writes when it is handed the true boxes and their diseases.

What they gain over `test` is what the detector costs. It is a diagnosis, never a result.
"""

import argparse
from collections.abc import Sequence
from statistics import fmean

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.datasets.loader import map_batches
from mmfwsrg.engine.checkpoint import load_checkpoint
from mmfwsrg.engine.config import Data
from mmfwsrg.engine.reporting import Reporter
from mmfwsrg.evaluation.scorer import Predicted, score_setting
from mmfwsrg.structures import Case, CaseReport, Lesion
from mmfwsrg.structures.reports import ranked
from mmfwsrg.structures.tensors import CaseBatch
from mmfwsrg.teaching import Teacher
from mmfwsrg.teaching.support import drawn_supports


def write(
    teacher: Teacher, cases: Sequence[Case], cache: FrameCache, reporter: Reporter
) -> list[CaseReport]:
    def true_lesions(case: Case) -> tuple[Lesion, ...]:
        return ranked(
            Lesion(0, frame.name, box.bbox, box.disease, 1.0)
            for frame in case.frames
            for box in frame.boxes
            if not box.ignore and box.disease in teacher.model.diseases.names
        )

    def reports(batch: CaseBatch) -> list[CaseReport]:
        lesions = [true_lesions(case) for case in batch.cases]
        return reporter.write(teacher.model, batch, lesions)

    return [report for part in map_batches(reports, cases, cache) for report in part]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('checkpoint')
    parser.add_argument('data')
    parser.add_argument('--draws', type=int, default=3)
    args = parser.parse_args()
    checkpoint = load_checkpoint(args.checkpoint)
    data = Data(args.data, seed=checkpoint.recipe.trained_on['seed'])
    cache, diseases, scores = checkpoint.recipe.frame_cache(), data.dataset.diseases, []
    for draw in data.protocol(draws=args.draws).draws:
        taught = checkpoint.teacher.add(drawn_supports(data.dataset, draw), seed=draw.seed)
        predicted = Predicted(draw.mix, write(taught, draw.mix, cache, checkpoint.reporter()))
        labels = taught.model.diseases.names
        scores.append(score_setting(predicted, diseases, labels, data.split.novel))
    for key in ('claim_precision', 'claim_recall', 'CIDEr', 'disease_F1', 'novel_disease_F1'):
        print(f'mix/{key} {fmean(draw[key] for draw in scores):.3f}')


if __name__ == '__main__':
    main()
