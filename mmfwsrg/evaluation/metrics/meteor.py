"""METEOR 1.5 from pycocoevalcap's jar. Java aligns each pair once; the score is formed here."""

import subprocess
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

import numpy as np
from pycocoevalcap.meteor import meteor as upstream

from ..bootstrap import ratio
from .overlap import Pair

JAR = Path(upstream.__file__).with_name(upstream.METEOR_JAR)
_JAVA_OPTIONS = '-XX:+UseSerialGC -Duser.language=en -Duser.country=US -Dfile.encoding=UTF-8'
# The paraphrase table fits a small heap, but aligning takes memory by the square of the length.
_HEAP, _LARGE_HEAP, _LONG_REPORT = '768m', '2g', 500
_START_SECONDS = 120
_SECONDS_PER_WORD = 0.01

# METEOR's English ranking task. The four matchers are exact, stem, synonym and paraphrase.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_MATCHER_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])
# The columns of a line of statistics. Pairs of columns are (prediction, reference).
_WORDS, _FUNCTION_WORDS, _MATCHES, _MATCHED = slice(0, 2), slice(2, 4), slice(4, 20), slice(21, 23)
_CHUNKS, _COLUMNS = 20, 23


class Meteor(ExitStack):
    """Aligns `pairs` in the background from the start of its `with` block."""

    def __init__(self, pairs: Iterable[Pair]) -> None:
        super().__init__()
        self._pairs = list(dict.fromkeys(pairs))
        self._process: subprocess.Popen[bytes] | None = None
        self.notes: list[str] = []

    def __enter__(self) -> Self:
        if self._pairs and not JAR.is_file():
            self._give_up(f'{JAR.name} is missing. Install pycocoevalcap 1.2 again, in full')
        elif self._pairs:
            self._start()
        return self

    def score(self, pairs: Sequence[Pair], weights: np.ndarray) -> np.ndarray:
        """Waits for Java. NaN where it did not run, with the reason in `notes`."""
        if not self._statistics:
            return np.full(len(weights), np.nan)
        return _corpus_score(np.array([self._statistics[pair] for pair in pairs]), weights)

    def _start(self) -> None:
        # Files, not pipes: neither side can block the other.
        requests, self._answers, self._errors = (
            self.enter_context(TemporaryFile())  # noqa: SIM115
            for _ in range(3)
        )
        for pair in self._pairs:
            prediction, reference = (' '.join(text).replace('|||', '') for text in pair)
            requests.write(f'SCORE ||| {reference} ||| {prediction}\n'.encode(errors='replace'))
        requests.seek(0)
        command = _command(max(len(text) for pair in self._pairs for text in pair))
        try:
            self._process = self.enter_context(
                subprocess.Popen(command, stdin=requests, stdout=self._answers, stderr=self._errors)
            )
        except OSError:
            self._give_up('Java is missing. Install a Java runtime, such as default-jre-headless')
        else:
            self.callback(self._process.kill)

    @cached_property
    def _statistics(self) -> dict[Pair, np.ndarray]:
        if self._process is None:
            return {}
        words = sum(len(text) for pair in self._pairs for text in pair)
        seconds = _START_SECONDS + _SECONDS_PER_WORD * words
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            self._give_up(f'Java did not finish in {seconds:.0f} s. Run again on an idle machine')
            return {}
        self._answers.seek(0)
        self._errors.seek(0)
        # The JVM prints its own warnings among the answers.
        rows = [line.split() for line in self._answers if line[:1].isdigit()]
        if [len(row) for row in rows] != [_COLUMNS] * len(self._pairs):
            self._give_up(_failure(self._errors.read().decode(errors='replace')))
            return {}
        return dict(zip(self._pairs, np.array(rows).astype(float)))

    def _give_up(self, reason: str) -> None:
        self.notes.append(f'METEOR is null: {reason}.')


def _command(longest: int) -> list[str]:
    java = ['java', f'-Xmx{_LARGE_HEAP if longest > _LONG_REPORT else _HEAP}']
    arguments = ['-', '-', '-stdio', '-l', 'en', '-norm']
    return [*java, *_JAVA_OPTIONS.split(), '-jar', str(JAR), *arguments]


def _failure(errors: str) -> str:
    if 'OutOfMemoryError' in errors:
        return 'Java ran out of memory. Look for very long or repetitive reports'
    cause = ' '.join(errors.split())[:200] or 'no message'
    return f'Java failed ({cause}). Check that `java -version` runs'


def _corpus_score(statistics: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # A perfect match is one chunk, and METEOR does not count it as fragmentation.
    whole = (statistics[:, _MATCHED] == statistics[:, _WORDS]).all(1)
    counts = statistics[:, _CHUNKS].copy()
    counts[whole & (counts == 1)] = 0
    chunks = weights @ counts
    totals = weights @ statistics
    function_words = totals[:, _FUNCTION_WORDS]
    lengths = _DELTA * (totals[:, _WORDS] - function_words) + (1 - _DELTA) * function_words
    # Matchers, then content or function words, then the side.
    matches = totals[:, _MATCHES].reshape(-1, 4, 2, 2)
    matched = np.einsum('smkd,m,k->sd', matches, _MATCHER_WEIGHTS, [_DELTA, 1 - _DELTA])
    precision, recall = ratio(matched, lengths).T
    f_mean = ratio(precision * recall, _ALPHA * precision + (1 - _ALPHA) * recall)
    penalty = _GAMMA * ratio(chunks, totals[:, _MATCHED].mean(1)) ** _BETA
    return np.where(weights.any(1), np.nan_to_num(f_mean * (1 - penalty)), np.nan)
