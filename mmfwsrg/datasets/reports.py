"""The one door through which reports reach training and scoring."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from mmfwsrg.io.conversion_log import ConversionLog
from mmfwsrg.structures import Case, Disease
from mmfwsrg.text.privacy import Cleaned, ReportCleaner


class ReportFilter:
    """Its notes count what was left out, by case. They never quote it."""

    def __init__(self, diseases: Sequence[Disease], held_out: Sequence[str]) -> None:
        self._cleaner, self._held_out = ReportCleaner(diseases), held_out
        self._clean, self._matcher = cache(self._cleaner.clean), self._cleaner.matcher
        self._removed: dict[str, Cleaned] = {}
        self._shortened = 0

    def for_training(self, cases: Sequence[Case]) -> tuple[Case, ...]:
        """Also keeps held-out names from every model, and the cases that deny them in training."""
        kept = []
        for case, cleaned in zip(cases, self._cleaner.clean_together([x.report for x in cases])):
            kept.append(replace(case, report=self._matcher.without(cleaned.text, self._held_out)))
            self._removed[case.id] = cleaned
            self._shortened += kept[-1].report != cleaned.text
        return tuple(kept)

    def for_scoring(self, cases: Sequence[Case]) -> tuple[Case, ...]:
        """A model is not marked down for what it must not write."""
        self._removed = {case.id: self._clean(case.report) for case in cases} | self._removed
        return tuple(replace(case, report=self._clean(case.report).text) for case in cases)

    def without_held_out_names(self, cases: Sequence[Case]) -> tuple[Case, ...]:
        named = (self._matcher.statuses(case.report).keys() & self._held_out for case in cases)
        return tuple(case for case, names in zip(cases, named) if not names)

    def notes(self) -> tuple[str, ...]:
        log = ConversionLog()
        for id_, cleaned in sorted(self._removed.items()):
            for kind in cleaned.removed:
                log.add(f'Reports with {kind} taken out', id_)
        lost = 'Training reports that lost a sentence naming a val or novel disease'
        return log.notes() + (f'{lost}: {self._shortened:,}.',) * bool(self._shortened)
