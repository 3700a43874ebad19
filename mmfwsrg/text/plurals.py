"""Singular and plural of disease names."""

import re

# The noun that takes the plural ends where a qualifier starts: "carcinomas of no special type".
_QUALIFIER = re.compile(
    r'[\s_](?:of|in|with|without|at|on|from|due|secondary|type|grade|stage)[\s_]|\s*[(,\[]|\s-\s',
    re.IGNORECASE,
)
_LAST_WORD = re.compile(r"(?<![^\W_])(?<!['’])[^\W\d_]+(?=\s*$)")
_CLASSICAL = {
    'focus': 'foci',
    'locus': 'loci',
    'nevus': 'nevi',
    'naevus': 'naevi',
    'embolus': 'emboli',
    'thrombus': 'thrombi',
    'calculus': 'calculi',
    'nucleus': 'nuclei',
    'bronchus': 'bronchi',
    'tophus': 'tophi',
    'bulla': 'bullae',
    'stria': 'striae',
    'petechia': 'petechiae',
    'lacuna': 'lacunae',
    'macula': 'maculae',
    'papilla': 'papillae',
    'vertebra': 'vertebrae',
    'diverticulum': 'diverticula',
    'septum': 'septa',
    'ganglion': 'ganglia',
    'phenomenon': 'phenomena',
    'varix': 'varices',
    'apex': 'apices',
    'pneumothorax': 'pneumothoraces',
    'metastasis': 'metastases',
    'tooth': 'teeth',
}
_CLASSICAL_SINGULARS = {plural: singular for singular, plural in _CLASSICAL.items()}
_MASS = re.compile(
    r"""
    .*(?: [^s]is | [^a]sis | ectasis | iasis | stasis | pathy | trophy | plasia | emia | megaly
        | malacia | opia | (?<!find)(?<!open)(?<=...)ing | ness | escence | i[sz]ation | perfusion
        | o?edema | emphysema | glaucoma | pneumonia | erythema | degeneration | inflammation
        | congestion | tension | tortuosity | vascularity | leakage | blockage | damage | drainage
        | drusen | fluid | blood | pus | debris | tissue | pigment | pigmentation | pallor | loss
        | dropout | exudation
        | disease | syndrome | failure | diabetes | herpes | ascites | caries | measles | coats )
    | gas | air | fat | normal | abnormal | benign | malignant | healthy | other | unknown
    """,
    re.VERBOSE,
)
_PLURAL_ENDINGS = (
    (r'(?<=..[^aeiou])ies$', 'y'),
    (r'(?:(?<=ss)|(?<=x)|(?<=[^a]ch)|(?<=sh)|(?<=[^aof]us)|(?<=lens))es$', ''),
    (r'(?<=...)oses$', 'osis'),
    (r'ae$', 'a'),
    (r'(?<=oma)ta$', ''),
    (r'(?<=..)(?<![sui])(?<!len)(?<!pancrea)s$', ''),
)


def is_plural(name: str) -> bool:
    """Whether the name as given takes a plural verb, as "hard exudates" and "drusen" do."""
    noun = _split(name)[1]
    return noun.lower() == 'drusen' or _singular(noun) != noun


def is_countable(name: str) -> bool:
    """Whether the name has both numbers. If not, `inflect` keeps it, and it takes no "a"."""
    noun = _split(name)[1]
    if noun.lower() in _CLASSICAL:
        return True
    is_abbreviation = len(noun) < 3 or (noun.isupper() and len(noun) <= 4)
    return noun[-1:].isascii() and not is_abbreviation and not _MASS.fullmatch(noun.lower())


def inflect(name: str, plural: bool) -> str:
    """The name in the wanted number, with its own capitals."""
    if not is_countable(name) or is_plural(name) == plural:
        return name
    before, noun, after = _split(name)
    return before + (_plurals(noun)[0] if plural else _singular(noun)) + after


def forms(name: str) -> dict[str, bool]:
    """Each way that a report may write the name, and whether that way is plural."""
    before, noun, after = _split(name)
    singular = _singular(noun)
    nouns = {**dict.fromkeys(_plurals(singular), True), singular: False} if noun else {}
    found = {before + word + after: plural for word, plural in nouns.items()}
    return found | {name: is_plural(name)}


def _split(name: str) -> tuple[str, str, str]:
    """What comes before the head noun, the noun, and the rest. A code such as "3.1" has none."""
    qualifier = _QUALIFIER.search(name, 1)
    noun = _LAST_WORD.search(name, 0, qualifier.start() if qualifier else len(name))
    return (name[: noun.start()], noun[0], name[noun.end() :]) if noun else (name, '', '')


def _singular(noun: str) -> str:
    word = noun.lower()
    if word in _CLASSICAL_SINGULARS:
        return _with_capitals_of(noun, _CLASSICAL_SINGULARS[word])
    if is_countable(noun):
        for ending, replacement in _PLURAL_ENDINGS:
            if re.search(ending, word):
                return _with_capitals_of(noun, re.sub(ending, replacement, word))
    return noun


def _plurals(noun: str) -> list[str]:
    """The usual plural, then the others that clinicians write."""
    word = noun.lower()
    found = [_CLASSICAL[word]] if word in _CLASSICAL else []
    endings = (
        (r'(?<=[^aeiou])y$', 'ies'),
        (r'(?<=s)is$', 'es'),
        (r'(?:(?<=[sxz])|(?<=[cs]h))$', 'es'),
        (r'(?<!s)$', 's'),
        (r'(?<=ma)$', 'ta'),
        (r'(?<=..[^m]a)$', 'e'),
        (r'(?<=...)us$', 'i'),
        (r'(?<=...)um$', 'a'),
        (r'(?<=...)[ei]x$', 'ices'),
    )
    found += [re.sub(ending, new, word) for ending, new in endings if re.search(ending, word)]
    return [_with_capitals_of(noun, plural) for plural in found]


def _with_capitals_of(original: str, word: str) -> str:
    if original.isupper():
        return word.upper()
    return (
        ''.join(old if old.lower() == new else new for old, new in zip(original, word))
        + (word[len(original) :])
    )
