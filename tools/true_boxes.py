"""Scores the reports that a model writes when it is handed the true boxes and their diseases.

What they gain over `test` is what the detector costs. It is a diagnosis, never a result.
"""

import argparse
from collections.abc import Sequence
from statistics import fmean

from mmfwsrg.datasets.cache import FrameCache
from mmfwsrg.engine.adaptation import adapt
from mmfwsrg.engine.checkpoint import Checkpoint, load_checkpoint
from mmfwsrg.engine.config import Data
from mmfwsrg.engine.prediction import map_batches
from mmfwsrg.evaluation.scorer import Predicted, score_setting
from mmfwsrg.structures import Case, CaseReport
from mmfwsrg.structures.tensors import CaseBatch, Detections


def write(checkpoint: Checkpoint, cases: Sequence[Case], cache: FrameCache) -> list[CaseReport]:
    model, detector = checkpoint.model, checkpoint.model.extractor

    def reports(batch: CaseBatch) -> list[CaseReport]:
        parts = []
        for chunk in detector.chunks(batch.frames):
            truth = batch.truth[chunk].to(detector.device)
            maps, _, patches = detector.pyramid(batch.frames[chunk])
            boxes, real = batch.shares(truth.boxes), truth.labels >= 0
            features, labels = detector.describe(maps, truth.boxes), truth.labels * real
            parts.append(Detections(boxes, labels, real.float(), real, features, patches, boxes))
        return model.predict(batch, Detections.cat(parts), **checkpoint.recipe.search)

    return [x for part in map_batches(reports, cases, cache, model.diseases.names) for x in part]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('checkpoint')
    parser.add_argument('data')
    parser.add_argument('--draws', type=int, default=3)
    args = parser.parse_args()
    checkpoint = load_checkpoint(args.checkpoint)
    data = Data(args.data, seed=checkpoint.recipe.trained_on['seed'])
    cache, diseases, scores = FrameCache(checkpoint.recipe.canvas), data.dataset.diseases, []
    for draw in data.protocol(draws=args.draws).draws:
        novel = [disease for disease in diseases if draw.support.get(disease.name)]
        taught = adapt(checkpoint, novel, draw.support_frames(), cache, seed=draw.seed)
        predicted = Predicted(draw.mix, write(taught, draw.mix, cache))
        labels = taught.model.diseases.names
        scores.append(score_setting(predicted, diseases, labels, data.split.novel))
    for key in ('CIDEr', 'disease_F1', 'novel_disease_F1'):
        print(f'mix/{key} {fmean(draw[key] for draw in scores):.3f}')


if __name__ == '__main__':
    main()
