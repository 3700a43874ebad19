"""FFA-IR's class codes: their names, which the download lacks, and their groups."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from mmfwsrg.errors import UserError, some, suggest
from mmfwsrg.files import read_json, write_text
from mmfwsrg.structures import ClassSplit, Disease

from ..conversion_log import ConversionLog
from ..folder import split_classes
from ..labels.annotations import Entry
from ..ordering import rank
from ..tables import read_table
from ..values import as_number, as_text

# From the code released with the paper, which lists 40 of the 46 classes.
NOVEL = (3, 3.1, 3.4, 3.6, 4.2, 20, 38)
SEEN = (
    *(1, 3.7, 4.1, 5, 5.1, 6, 7, 9, 10, 10.1, 11, 14, 15, 16, 17, 19, 22, 23, 24, 25, 27, 28, 29),
    *(31, 33, 34, 35, 37, 37.1, 39, 40, 41, 42),
)
VAL_COUNT, EXTRA_NOVEL, SEED = 5, 2, 0
CHINESE = re.compile('[\u3000-\u9fff\uff00-\uffef]+')


def as_code(value: Any) -> str:
    """3, 3.0 and '3.0' are one code. So are 3.1 and the '3,1' of a European spreadsheet."""
    return as_text(as_number(value.replace(',', '.') if isinstance(value, str) else value))


def name_codes(
    entries: Sequence[Entry], table: Path | None, template: Path, log: ConversionLog
) -> dict[str, Disease]:
    """The disease of each code that is boxed. Lacking any, writes a table to fill in and stops."""
    codes = sorted({box.disease for entry in entries for box in entry.boxes}, key=float)
    named = _read_names(table, log) if table else {}
    if missing := [code for code in codes if code not in named]:
        _ask_for_names(missing, codes, named, table, template)
    counts = Counter(named[code].name.casefold() for code in codes)
    if twins := [code for code in codes if counts[named[code].name.casefold()] > 1]:
        raise UserError(
            f'{table} gives several classes one name: '
            f'{some(f"{code} {named[code].name!r}" for code in twins)}. Give each its own.'
        )
    return {code: named[code] for code in codes}


def group_codes(
    diseases: Mapping[str, Disease],
    case_counts: Mapping[str, int],
    novel: Sequence[str],
    val: Sequence[str],
) -> dict[str, ClassSplit]:
    """The paper's 34/5/7 and 32/5/9 splits, with what is unpublished drawn by a seeded rule."""
    published = set(map(as_code, (*SEEN, *NOVEL)))
    val = [_code_of(name, diseases) for name in val]
    novel = [_code_of(name, diseases) for name in novel] or [
        code for code in map(as_code, NOVEL) if code in diseases and code not in val
    ]
    # A class needs two cases to be taught from one and scored on another.
    free = sorted(
        (code for code in diseases if code not in (*novel, *val)),
        key=lambda code: (code in published, case_counts.get(code, 0) < 2, rank(SEED, code)),
    )
    val = val or [code for code in free[:-1] if code not in published][:VAL_COUNT]
    extra = [code for code in free if code not in val][:-1][:EXTRA_NOVEL]

    def split(novel: Sequence[str]) -> ClassSplit:
        seen = [code for code in diseases if code not in (*novel, *val)]
        groups = {'seen': seen, 'val': val, 'novel': novel}
        named = {key: [diseases[code].name for code in codes] for key, codes in groups.items()}
        names = [disease.name for disease in diseases.values()]
        return split_classes(named, names, 'The choice of --novel and --val')

    return {'classes.json': split(novel), 'classes_32_5_9.json': split([*novel, *extra])}


def _code_of(name: str, diseases: Mapping[str, Disease]) -> str:
    codes = {disease.name: code for code, disease in diseases.items()}
    code = as_code(name) if re.fullmatch(r'\d{1,9}(\.\d+)?', name) else codes.get(as_text(name))
    if code is None or code not in diseases:
        raise UserError(f'{name!r} is no class name or code. {suggest(name, [*codes, *diseases])}')
    return code


def _read_names(path: Path, log: ConversionLog) -> dict[str, Disease]:
    named: dict[str, Disease] = {}
    for where, code, disease in _name_rows(path, log):
        try:
            code = as_code(code)
        except ValueError:
            log.add('Rows of names dropped for having no class code', where)
            continue
        if disease.name and named.setdefault(code, disease) != disease:
            raise UserError(f'{where} names the class {code} a second time. Keep one name.')
    return named


def _name_rows(path: Path, log: ConversionLog) -> Iterator[tuple[str, str, Disease]]:
    if path.suffix.lower() != '.json':
        for where, row in read_table(path, ('Class', 'Name'), ('Aliases',), log):
            aliases = tuple(filter(None, map(as_text, row['Aliases'].split(';'))))
            yield where, row['Class'], Disease(as_text(row['Name']), aliases)
        return
    names = read_json(path)
    if not isinstance(names, dict):
        raise UserError(f'{path} should map each class to its names, but holds {names!r:.200}.')
    for code, value in names.items():
        english = set(_english(value))
        yield f'{path}, {code}', code, Disease(english.pop() if len(english) == 1 else '')


def _english(value: Any) -> list[str]:
    """The texts in Latin letters. The shape of a value in lesion_dict.json is not public."""
    if isinstance(value, dict):
        labelled = [v for key, v in value.items() if re.search(r'(?i)(?<![a-z])en', key)]
        return _english(labelled or list(value.values()))
    if isinstance(value, list):
        # A Chinese name may hold a Latin abbreviation, so a text without Chinese comes first.
        plain = [text for item in value if not CHINESE.search(str(item)) for text in _english(item)]
        return plain or [text for item in value for text in _english(item)]
    pieces = CHINESE.split(value) if isinstance(value, str) else []
    return [as_text(piece).strip(' ,;:/|') for piece in pieces if re.search('[A-Za-z]', piece)]


def _ask_for_names(
    missing: Sequence[str],
    codes: Sequence[str],
    named: Mapping[str, Disease],
    table: Path | None,
    template: Path,
) -> NoReturn:
    if not template.exists():
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(('Class', 'Name', 'Aliases'))
        for code in codes:
            disease = named.get(code, Disease(''))
            # The leading space keeps a spreadsheet from running a name as a formula.
            cells = (disease.name, '; '.join(disease.aliases))
            writer.writerow((code, *(re.sub('^(?=[=+@-])', ' ', cell) for cell in cells)))
        write_text(template, '\ufeff' + text.getvalue())
    cause = 'The download has no lesion_dict.json, so there is'
    if table:
        is_json = table.suffix.lower() == '.json'
        cause = f'{table}{f", which begins {read_json(table)!r:.200}," if is_json else ""} has'
    raise UserError(
        f'{cause} no single English name for {len(missing)} classes ({some(missing)}). The authors '
        'of FFA-IR send lesion_dict.json on request. Pass it with --names, or fill in the Name '
        f'column of {template} and pass that.'
    )
