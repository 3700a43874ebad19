"""What `check` says about a dataset."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from mmfwsrg.errors import some
from mmfwsrg.io.conversion_log import ConversionLog
from mmfwsrg.io.folder import GROUPS
from mmfwsrg.io.limits import MAX_TOKENS
from mmfwsrg.structures import Case, ClassSplit, Dataset, Disease
from mmfwsrg.text.mentions import MentionMatcher
from mmfwsrg.text.privacy import ReportCleaner
from mmfwsrg.text.tokenizer import with_stop

from .protocol import Protocol

RARELY_NAMED = 0.5


def totals(dataset: Dataset) -> str:
    frames = [frame for case in dataset.cases for frame in case.frames]
    return (
        f'{dataset.root}: {len(dataset.cases):,} cases of '
        f'{len({case.patient for case in dataset.cases}):,} patients, {len(frames):,} frames '
        f'({sum(frame.annotated for frame in frames):,} annotated), '
        f'{sum(len(frame.boxes) for frame in frames):,} boxes, {len(dataset.diseases)} classes'
        + '. The frames of a case are a time series'
        * dataset.time_series
    )


def assumptions(dataset: Dataset) -> str:
    """The two that are easiest to overlook."""
    normal = sum(x.annotated and not x.boxes for case in dataset.cases for x in case.frames)
    named = sum(bool(case.patient_id) for case in dataset.cases)
    patients = f'{named:,} cases have a patient id.'
    if not named:
        patients = 'No case has a patient id, so each is taken as a patient of its own.'
    return f'{normal:,} frames without a box are taken as normal. {patients}'


def class_table(dataset: Dataset, classes: ClassSplit | None, protocol: Protocol | None) -> str:
    """Each class's counts in the dataset, and its cases in each setting."""
    frames = [frame for case in dataset.cases for frame in case.frames]
    columns = {
        'cases': _cases_of(dataset.cases),
        'frames': Counter(disease for frame in frames for disease in frame.diseases),
        'boxes': Counter(box.disease for frame in frames for box in frame.boxes if not box.ignore),
    }
    if protocol:
        columns['shots'] = Counter({d: len(f) for d, f in protocol.draws[0].support.items()})
        columns |= {key: _cases_of(cases) for key, cases in _settings(protocol).items()}
    group = {name: key for key in GROUPS for name in getattr(classes, key, ())}
    named = {name: f'{n}/{of}' for name, (n, of) in _naming(dataset).items()}
    rows = [
        [name, group.get(name, '-'), *(c[name] for c in columns.values()), named.get(name, '-')]
        for name in dict.fromkeys([*group, *(disease.name for disease in dataset.diseases)])
    ]
    return _aligned([['class', 'group', *columns, 'named'], *rows])


def setting_table(protocol: Protocol) -> str:
    rows = [
        [key, len(cases), len({c.patient for c in cases}), sum(len(c.frames) for c in cases)]
        for key, cases in _settings(protocol).items()
    ]
    return _aligned([['setting', 'cases', 'patients', 'frames'], *rows])


def left_out(protocol: Protocol) -> tuple[str, ...]:
    log = ConversionLog()
    for id_, reason in protocol.left_out.items():
        log.add(f'Left out ({reason})', id_)
    return log.notes()


def alias_advice(dataset: Dataset) -> Iterator[str]:
    rare = [name for name, (n, of) in _naming(dataset).items() if n < RARELY_NAMED * of]
    if rare:
        yield (
            f'Named in under half of their own reports: {some(map(repr, rare), len(rare))}. If the '
            'reports spell them otherwise, add "aliases" to their categories in annotations.json: '
            'disease_F1, and the rule that keeps novel diseases out of training, go by the names.'
        )


def decoder_notes(cases: Sequence[Case], diseases: Sequence[Disease]) -> Iterator[str]:
    """What a model that decodes does not learn of these training reports."""
    models = "The paper's model and the baselines"
    if rare := ReportCleaner(diseases).rare_words(cases):
        yield f'{models} leave out {len(rare):,} words that too few patients share.'
    matcher = MentionMatcher(diseases)
    lengths = (sum(len(with_stop(x.words)) for x in matcher.read(case.report)) for case in cases)
    if cut := [case.id for case, length in zip(cases, lengths) if length > MAX_TOKENS]:
        yield (
            f'{models} learn only the first {MAX_TOKENS} tokens of a report, which cuts '
            f'{len(cut):,} ({some(cut)}). The plus model reads them whole.'
        )


def _settings(protocol: Protocol) -> dict[str, Sequence[Case]]:
    draw = protocol.draws[0]
    sides = {'train': protocol.train, 'val': protocol.val, 'seen': protocol.seen}
    return {**sides, 'novel': draw.novel, 'mix': draw.mix}


def _cases_of(cases: Iterable[Case]) -> Counter[str]:
    return Counter(disease for case in cases for disease in case.diseases)


def _naming(dataset: Dataset) -> dict[str, tuple[int, int]]:
    """For each class, how many reports of its own cases assert it, and how many there are."""
    matcher = MentionMatcher(dataset.diseases)
    cases = [case for case in dataset.cases if case.report and case.diseases]
    named = Counter(d for case in cases for d in case.diseases & matcher.asserted(case.report))
    return {name: (named[name], count) for name, count in sorted(_cases_of(cases).items())}


def _aligned(rows: Sequence[Sequence[object]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows)]
    return '\n'.join(
        '  '.join(f'{cell!s:{">" if i else "<"}{widths[i]}}' for i, cell in enumerate(row))
        for row in rows
    )
