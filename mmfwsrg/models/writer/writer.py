"""Writes a report from findings, in the site's own phrases."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import torch

from mmfwsrg.errors import UserError
from mmfwsrg.options import Positive
from mmfwsrg.registry import MODELS
from mmfwsrg.structures import Finding, Lesion, Sentence
from mmfwsrg.text import lexicon
from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.privacy import fewest_patients
from mmfwsrg.text.wording.changes import ChangeWording
from mmfwsrg.text.wording.composing import NOTHING_DETECTED, Composer, Placed
from mmfwsrg.text.wording.parsing import MODIFIER
from mmfwsrg.text.wording.phrases import Phrase, find_phrases
from mmfwsrg.text.wording.style import Style
from mmfwsrg.text.wording.words import opposite

from ..findings import FindingMaker
from .examples import Example
from .fitting import Detected, as_sides, find_clashes, fit_descriptions, fit_sentences, is_side
from .inputs import CaseInputs, Encode
from .predictors import Predictor

DESCRIBED_TRACKS = 3
"""A finding with more lesions is described from its best ones."""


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
        self.candidates = 0

    def fit(self, examples: Sequence[Example], detected: Detected, time_series: bool) -> None:
        reports = [(example.patient, example.report) for example in examples]
        phrases, self.style = find_phrases(reports), Style.learn(reports)
        sentences = [phrase for phrase in phrases if phrase.kind == 'sentence']
        claims, parts = (
            [x for x in sentences if x.terms],
            [x for x in phrases if x not in sentences],
        )
        self.predictors = fit_sentences(claims, examples, detected, self.precision)
        self.predictors += fit_descriptions(parts, examples, time_series, self.precision)
        kept = list(dict.fromkeys(predictor.phrase for predictor in self.predictors))
        self.clashes, self.candidates = set(find_clashes(kept, examples)), len(claims) + len(parts)
        if not any(x.kind == 'sentence' and x.has_word_of(lexicon.EXAMINATIONS) for x in kept):
            self.title = _standard_title(sentences, examples)
        if time_series:
            described = [
                (x.patient, description, x.changes.get(disease))
                for x in examples
                for disease, own in x.report.descriptions.items()
                for description in own
            ]
            fewest = fewest_patients(len({example.patient for example in examples}))
            self.changes = ChangeWording.learn(described, fewest)

    def write(
        self,
        maker: FindingMaker,
        lesions: Sequence[Lesion],
        encode: Encode,
        matcher: MentionMatcher,
        unread: Collection[str] = (),
    ) -> tuple[tuple[Finding, ...], tuple[Sentence, ...]]:
        inputs = CaseInputs(maker, maker.tracks(lesions), encode, unread)
        inputs.sides = as_sides(
            torch.tensor([x(inputs.frames) for x in self.predictors if is_side(x)])
        )
        findings = tuple(self._findings(inputs))
        described = {x.phrase.text: x.phrase for x in self._of_kind('modifier', 'detail')}
        said = [described[text] for finding in findings for text in finding.descriptions]
        others = list(self._sentences(inputs, findings, said, matcher))
        sentences = Composer(self.style, self.changes, described).compose(findings, others)
        return findings, tuple(sentences)

    def _of_kind(self, *kinds: str) -> list[Predictor]:
        return [predictor for predictor in self.predictors if predictor.phrase.kind in kinds]

    def _findings(self, inputs: CaseInputs) -> Iterator[Finding]:
        maker, tracks = inputs.maker, inputs.tracks
        taught = torch.tensor([track.best.disease in maker.taught for track in tracks])

        def outputs(predictor: Predictor) -> torch.Tensor:
            return predictor(getattr(inputs, predictor.inputs)) * (~taught | predictor.for_taught)

        if not tracks:
            return
        best: list[tuple[float, str | None]] = [(0, None)] * len(tracks)
        for predictor in self._of_kind('place'):
            for index, output in enumerate(outputs(predictor).tolist()):
                if output >= predictor.bar and output > best[index][0]:
                    best[index] = output, predictor.phrase.text
        described = [(x, outputs(x)) for x in self._of_kind('modifier', 'detail')]
        for own in maker.group(tracks, [place for _, place in best]):
            means = [(x, float(output[own[:DESCRIBED_TRACKS]].mean())) for x, output in described]
            phrases = self._agreeing([(x.phrase, mean) for x, mean in means if mean >= x.bar], [])
            texts = sorted(phrase.text for phrase in phrases)
            yield maker.finding([tracks[index] for index in own], best[own[0]][1], texts)

    def _sentences(
        self,
        inputs: CaseInputs,
        findings: Sequence[Finding],
        said: Sequence[Phrase],
        matcher: MentionMatcher,
    ) -> Iterator[Placed]:
        """Those that stand on their own."""
        found, has_taught = {x.disease for x in findings}, any(x.taught for x in findings)
        fired, sources = [], {}
        for predictor in self._of_kind('sentence'):
            phrase = predictor.phrase
            # A disease that was taught later may go by words that the sentence has.
            if (has_taught and not predictor.for_taught) or found & {
                *matcher.statuses(phrase.text)
            }:
                continue
            if predictor.inputs == 'absence':
                output = predictor.right if phrase.denies or not found else -1
            elif predictor.inputs == 'look':  # It does not say which lesion it means.
                output = float(predictor(inputs.look).min()) if found else -1
            else:
                output = float(predictor(inputs.frames))
            if output >= predictor.bar:
                fired.append((phrase, output))
                sources[phrase] = predictor.inputs
        chosen, every = self._agreeing(fired, said), sorted(i for x in findings for i in x.lesions)
        if self.title:
            yield -1, Sentence(self.title, basis='standard')
        for phrase in chosen:
            lesions = tuple(every) if sources[phrase] == 'look' else ()
            yield phrase.position, Sentence(phrase.text, lesions, 'predicted')
        if not found and not any(x.has_word_of(lexicon.LESION_NOUNS) for x in chosen):
            yield self.style.position, NOTHING_DETECTED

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
                or all(y.has_word_of(lexicon.EXAMINATIONS) for y in (phrase, x))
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
            'candidates': self.candidates,
        }

    def load(self, plain: Mapping[str, Any]) -> None:
        self.style, self.changes = Style(**plain['style']), ChangeWording(**plain['changes'])
        self.predictors = list(map(Predictor.from_plain, plain['predictors']))
        self.clashes = set(map(tuple, plain['clashes']))
        self.title, self.candidates = plain['title'], plain['candidates']


def _standard_title(sentences: Sequence[Phrase], examples: Sequence[Example]) -> str:
    """The title of most titled reports, if it tells nothing of one patient."""
    titles = [phrase for phrase in sentences if phrase.has_word_of(lexicon.EXAMINATIONS)]
    titled = [
        example
        for example in examples
        if any(x.lower in lexicon.EXAMINATIONS for words, _ in example.report.others for x in words)
    ]
    usual = [
        phrase
        for phrase in titles
        if not phrase.has_word_of(lexicon.ORIENTATIONS | lexicon.COPULAS | {'no', 'normal'})
        and 2 * sum(example.says(phrase) for example in titled) > len(titled) > len(examples) / 2
    ]
    return max(usual, key=lambda phrase: len(phrase.terms)).text if usual else ''
