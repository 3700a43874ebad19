"""Writes a report from findings, in the site's own phrases."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import torch

from mmfwsrg.errors import UserError
from mmfwsrg.options import Positive
from mmfwsrg.registry import MODELS
from mmfwsrg.structures import Finding, Lesion, Sentence
from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.privacy import fewest_patients
from mmfwsrg.text.wording.changes import ChangeWording
from mmfwsrg.text.wording.composing import NOTHING_DETECTED, Composer, Placed
from mmfwsrg.text.wording.parsing import MODIFIER
from mmfwsrg.text.wording.phrases import Phrase, find_phrases
from mmfwsrg.text.wording.style import Style
from mmfwsrg.text.wording.words import opposite

from ..diseases import Diseases
from ..findings import FindingMaker, Track
from .absences import Detected
from .examples import Example
from .fitting import as_sides, find_clashes, fit_descriptions, fit_sentences, fit_views, is_side
from .inputs import SEES_THE_LESION, CaseInputs, Encode
from .laterality import agreement
from .predictors import Predictor
from .titles import standard_title
from .views import Views

DESCRIBED_TRACKS = 3
"""A finding with more lesions gets the phrases that hold for each of its best ones."""


@MODELS.register_module()
class PhraseWriter:
    """Keeps a phrase if it is right in the share `precision` of the held-out cases where it fires.

    Until it is fitted it names the findings in plain words.
    """

    def __init__(self, precision: Positive = 0.8) -> None:
        if not 0.5 <= precision <= 1:
            raise UserError(f"The writer's precision lies from 0.5 to 1, unlike {precision}.")
        self.precision, self.style, self.changes = precision, Style(), ChangeWording()
        self.predictors: list[Predictor] = []
        self.clashes: set[tuple[str, ...]] = set()
        self.title = ''
        """The name of the examination, where the site has only one."""
        self.views: Views | None = None
        self.candidates = 0

    def fit(self, examples: Sequence[Example], detected: Detected, time_series: bool) -> None:
        reports = [(example.patient, example.report) for example in examples]
        phrases, self.style = find_phrases(reports), Style.learn(reports)
        claims = [phrase for phrase in phrases if phrase.kind == 'sentence' and phrase.terms]
        parts = [phrase for phrase in phrases if phrase.kind != 'sentence']
        self.predictors = fit_sentences(claims, examples, detected, self.precision)
        views = None if time_series else fit_views(examples, self.precision)
        self.predictors += fit_descriptions(parts, examples, self.precision)
        if any(predictor.inputs in ('order', 'extent') for predictor in self.predictors):
            self.views = views
        if title := standard_title(phrases, self.predictors, examples):
            self.title = title.text
            self.predictors = [x for x in self.predictors if x.phrase != title]
        kept = list(dict.fromkeys(predictor.phrase for predictor in self.predictors))
        self.clashes, self.candidates = set(find_clashes(kept, examples)), len(claims) + len(parts)
        if time_series:
            described = [
                (x.patient, description, x.changes.get(disease))
                for x in examples
                for disease, own in x.report.descriptions.items()
                for description in own
            ]
            fewest = fewest_patients(len({example.patient for example in examples}))
            self.changes = ChangeWording.learn(described, fewest)

    def inputs(
        self,
        maker: FindingMaker,
        tracks: Sequence[Track],
        encode: Encode,
        unread: Collection[str] = (),
    ) -> CaseInputs:
        inputs = CaseInputs(maker, tracks, encode, unread)
        if self.views and tracks and len(maker.case.frames) == len(self.views.biases):
            inputs.views = self.views.of(inputs.means)
        return inputs

    def write(
        self,
        maker: FindingMaker,
        lesions: Sequence[Lesion],
        encode: Encode,
        diseases: Diseases,
        unread: Collection[str] = (),
    ) -> tuple[tuple[Finding, ...], tuple[Sentence, ...]]:
        inputs = self.inputs(maker, maker.tracks(lesions), encode, unread)
        sides = [
            float(x.on(inputs) if (stated := agreement(x.phrase, maker.case)) is None else stated)
            for x in filter(is_side, self.predictors)
        ]
        inputs.sides = as_sides(torch.tensor(sides))
        # Seen diseases in the order of their classes. A taught name has no say in the order.
        ranks = {name: i for i, name in enumerate(diseases.names) if name not in maker.taught}
        found = self._findings(inputs)
        parts = dict(sorted(found, key=lambda pair: ranks.get(pair[0].disease, torch.inf)))
        findings = tuple(parts)
        described = {x.phrase.text: x.phrase for x in self._usable(inputs, 'modifier', 'detail')}
        said = [described[text] for finding in findings for text in finding.descriptions]
        others = list(self._sentences(inputs, parts, said, diseases.matcher))
        sentences = Composer(self.style, self.changes, described).compose(findings, others)
        # An all-clear that did not pass validation is omitted like any other phrase, and the
        # report's note tells that nothing was detected. But a report is never empty.
        return findings, tuple(sentences or [NOTHING_DETECTED])

    def _usable(self, inputs: CaseInputs, *kinds: str) -> list[Predictor]:
        """Those of these kinds that name no other side than the files do."""
        own = (predictor for predictor in self.predictors if predictor.phrase.kind in kinds)
        return [x for x in own if agreement(x.phrase, inputs.maker.case) in (None, 1)]

    def _findings(self, inputs: CaseInputs) -> Iterator[tuple[Finding, CaseInputs]]:
        """Each with the inputs of its best lesions."""
        maker, tracks = inputs.maker, inputs.tracks
        taught = torch.tensor([track.best.disease in maker.taught for track in tracks])
        best: list[tuple[float, str | None]] = [(0, None)] * len(tracks)
        for predictor in self._usable(inputs, 'place') if tracks else ():
            outputs = predictor.on(inputs) * (~taught | predictor.for_taught)
            for index, output in enumerate(outputs.tolist()):
                if output >= predictor.bar and output > best[index][0]:
                    best[index] = output, predictor.phrase.text
        describers = self._usable(inputs, 'modifier', 'detail')
        for own in maker.group(tracks, [place for _, place in best]):
            part = inputs.only(own[:DESCRIBED_TRACKS])
            usable = (x for x in describers if x.for_taught or not taught[own[0]])
            lowest = [(x, float(x.on(part).min())) for x in usable]
            phrases = self._agreeing([(x.phrase, low) for x, low in lowest if low >= x.bar], [])
            texts = sorted(phrase.text for phrase in phrases)
            yield maker.finding([tracks[index] for index in own], best[own[0]][1], texts), part

    def _sentences(
        self,
        inputs: CaseInputs,
        findings: Mapping[Finding, CaseInputs],
        said: Sequence[Phrase],
        matcher: MentionMatcher,
    ) -> Iterator[Placed]:
        """Those that stand on their own."""
        found, has_taught = {x.disease for x in findings}, any(x.taught for x in findings)
        fired, sources = [], {}
        for predictor in self._usable(inputs, 'sentence'):
            phrase = predictor.phrase
            # A disease that was taught later may go by words that the sentence has.
            names_a_finding = not found.isdisjoint(matcher.statuses(phrase.text))
            if names_a_finding or (has_taught and not predictor.for_taught):
                continue
            if predictor.inputs == 'absence':
                output = predictor.right if phrase.denies or not found else -1
            else:  # A sentence does not say which lesion it means, so it must hold for each.
                looks = findings.values() if predictor.inputs in SEES_THE_LESION else [inputs]
                output = min((float(predictor.on(x).min()) for x in looks), default=-1)
            if output >= predictor.bar:
                fired.append((phrase, output))
                sources[phrase] = predictor.inputs
        chosen, every = self._agreeing(fired, said), sorted(i for x in findings for i in x.lesions)
        if self.title and not any(x.is_title for x in chosen):
            yield -1, Sentence(self.title, basis='standard')
        for phrase in chosen:
            lesions = tuple(every) if sources[phrase] in SEES_THE_LESION else ()
            yield phrase.position, Sentence(phrase.text, lesions, 'predicted')

    def _agreeing(
        self, fired: Iterable[tuple[Phrase, float]], said: Sequence[Phrase]
    ) -> list[Phrase]:
        """The fullest and surest first, less those that repeat or contradict what is said."""
        chosen: list[Phrase] = []
        for phrase, _ in sorted(fired, key=lambda pair: (-len(pair[0].terms), -pair[1])):
            terms = {term.removeprefix(MODIFIER) for term in phrase.terms}
            contradicts = any(
                {(phrase.text, other.text), (other.text, phrase.text)} & self.clashes
                or any(opposite(term.removeprefix(MODIFIER)) in terms for term in other.terms)
                for other in (*said, *chosen)
            )
            repeats = any(
                2 * len(phrase.terms & x.terms) > len(phrase.terms)
                or (phrase.is_title and x.is_title)
                for x in chosen
            )
            if not contradicts and not repeats:
                chosen.append(phrase)
        return chosen

    def to_plain(self) -> dict[str, Any]:
        return {
            'style': asdict(self.style),
            'changes': asdict(self.changes),
            'predictors': [predictor.to_plain() for predictor in self.predictors],
            'clashes': sorted(self.clashes),
            'title': self.title,
            'views': self.views and vars(self.views),
            'candidates': self.candidates,
        }

    def load(self, plain: Mapping[str, Any]) -> None:
        self.style, self.changes = Style(**plain['style']), ChangeWording(**plain['changes'])
        self.predictors = list(map(Predictor.from_plain, plain['predictors']))
        self.views = plain['views'] and Views(**plain['views'])
        self.clashes = set(map(tuple, plain['clashes']))
        self.title, self.candidates = plain['title'], plain['candidates']
