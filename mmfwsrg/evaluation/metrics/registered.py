"""The registered metrics, and the samples that every metric is given."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmengine.evaluator import BaseMetric

from mmfwsrg.registry import METRICS

from ..run import score_run
from ..scorer import BOX_KEYS, Predicted, score_setting
from ..scores import Scores

TEXT_KEYS = ('BLEU_4', 'CIDEr', 'disease_F1')


def as_samples(predicted: Predicted) -> list[dict[str, Any]]:
    """One for each case. Lesions are as in a case's JSON."""
    return [
        {
            'case_id': case.id,
            'pred_report': report.report,
            'gt_report': case.report,
            'pred_lesions': [lesion.to_json() for lesion in report.lesions],
            'gt_lesions': [
                {'frame': frame.name, 'bbox': list(box.bbox), 'disease': box.disease}
                for frame in case.frames
                for box in frame.boxes
                if not box.ignore
            ],
            'case': case,
            'report': report,
        }
        for case, report in zip(predicted.cases, predicted.reports)
    ]


@METRICS.register_module()
class ReportMetric(BaseMetric):
    """In validation, `score` ranks the epochs: by their boxes, or else by their text."""

    default_prefix = 'val'

    def process(self, data_batch: Any, data_samples: Sequence[Mapping[str, Any]]) -> None:
        self.results.extend((x['case'], x['report']) for x in data_samples)

    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        meta = self.dataset_meta
        scores = score_setting(Predicted(*zip(*results)), meta['diseases'], meta['classes'])
        keys = BOX_KEYS + TEXT_KEYS * meta['with_text']
        kept = {key: float(value) for key in keys if (value := scores[key]) is not None}
        ranked = [kept[key] for key in BOX_KEYS if key in kept] or list(kept.values()) or [0.0]
        return kept | {'score': sum(ranked) / len(ranked)}

    def score_test(self, **outcomes: Any) -> Scores:
        """All of `metrics.json`. Its intervals need every setting and draw together."""
        return score_run(**outcomes)


class LossMetric(BaseMetric):
    """The mean over batches, by their cases."""

    default_prefix = 'val'

    def process(self, data_batch: Any, data_samples: Sequence[Mapping[str, Any]]) -> None:
        self.results.extend(data_samples)

    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        total = sum(x['loss'] * x['cases'] for x in results)
        return {'loss_report': total / sum(x['cases'] for x in results)}
