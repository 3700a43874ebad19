"""One tokenizer for training, predictions and references, and the way back to readable text."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

STOPS = frozenset('.!?')

# Not NFKC as a whole: that would turn "1½" into "11/2" and "10³" into "103".
_PLAIN_FORMS = str.maketrans(
    {
        chr(code): unicodedata.normalize('NFKC', chr(code))
        for code in (*range(0xFF01, 0xFF5F), *range(0xFB00, 0xFB07))
    }
    | {'。': ' . ', '、': ' , ', '，': ' , ', '…': ' . ', '【': '[', '】': ']', 'μ': 'µ'}
    | dict.fromkeys('‐‑‒–−', '-')
    | dict.fromkeys('‘’', "'")
    | dict.fromkeys('“”', '"')
    | dict.fromkeys('\u00ad\u200b\u200c\u200d\u2060\ufeff', '')
)
_LETTER = r'[\w\u0300-\u036f]'
_TOKEN = re.compile(
    rf"""
    (?i:e\.g|i\.e|vs|approx|cf)\.                               # a stop that ends no sentence
    | {_LETTER}+ (?: (?: [-'] | (?<=\d)[.,:/](?=\d) ) {_LETTER}+ )*  # non-perfusion, 1.5, 1/2, 4b
    | [<>]= | \+/-
    | [^\s\x00-\x1f\x7f-\x9f\ud800-\udfff]
    """,
    re.VERBOSE,
)
_BARE_DECIMAL = re.compile(r'(?<![^\s(<>])\.(?=\d+(?![\d.]))')
_SCORED_SIGNS = frozenset(['.', '<=', '>=', '+/-', *'<>≤≥=+±×%°'])
_NO_SPACE_BEFORE = STOPS | frozenset(',;:)]}%°/')
_NO_SPACE_AFTER = frozenset('([{/')
_BEFORE_A_NUMBER = frozenset(['<=', '>=', *'<>≤≥~#'])
# After these words "a" is a label, as in "zone a is clear".
_LABELLED = re.compile('class|figure|grade|group|hepatitis|stage|type|vitamin|zone', re.IGNORECASE)
_VOWEL_SOUND = re.compile(
    r'(?!eu|one\b|uni(?![dmn])|unidir|u[rstv][aeiou])[aeiou]|hour|x-|8|1[18](?!\d)'
)


def spelled_tokens(text: str) -> list[str]:
    """The tokens of `tokenize`, with their capitals."""
    plain = unicodedata.normalize('NFC', text.translate(_PLAIN_FORMS))
    return _TOKEN.findall(_BARE_DECIMAL.sub('0.', plain))


def tokenize(text: str) -> list[str]:
    """Lower-case words, numbers and punctuation marks. Line breaks count as spaces."""
    return [token.lower() for token in spelled_tokens(text)]


def with_stop(sentence: Sequence[str]) -> list[str]:
    """A decoder writes no line breaks, so a sentence that ended with one gets a full stop."""
    is_closed = not sentence or sentence[-1] == ':' or not STOPS.isdisjoint(sentence[-2:])
    return [*sentence] if is_closed else [*sentence, '.']


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def is_word(token: str) -> bool:
    return any(character.isalnum() for character in token)


def scored_tokens(text: str) -> list[str]:
    """What the overlap metrics see: words, numbers, signs such as < and %, and full stops."""
    return [token for token in tokenize(text) if is_word(token) or token in _SCORED_SIGNS]


def split_sentences(tokens: Sequence[str]) -> list[range]:
    """Ranges that cover the tokens. A list number belongs to the sentence that it opens."""
    starts, has_words, stopped = [0], False, False
    for index, token in enumerate(tokens):
        if stopped and token not in _NO_SPACE_BEFORE and not _closes_quote(tokens, index):
            starts.append(index)
            has_words = stopped = False
        is_list_number = token.isdecimal() and '.' in tokens[index + 1 : index + 2]
        has_words |= is_word(token) and not is_list_number
        stopped |= has_words and token in STOPS
    if not has_words and len(starts) > 1:
        starts.pop()
    return [range(start, end) for start, end in pairwise([*starts, len(tokens)]) if start < end]


def detokenize(tokens: Sequence[str]) -> str:
    """Restores spacing and sentence capitals, and makes a/an agree. Given capitals are kept."""
    words = [_agreeing(tokens, index) for index in range(len(tokens))]
    for sentence in split_sentences(tokens):
        if (first := _first_word(tokens, sentence)) is not None:
            words[first] = _capitalised(words[first])
    return ''.join(' ' * _is_spaced(tokens, index) + word for index, word in enumerate(words))


def _first_word(tokens: Sequence[str], sentence: range) -> int | None:
    for index in sentence:
        is_list_number = tokens[index].isdecimal() and {'.', ')'} & {*tokens[index + 1 : index + 2]}
        if is_word(tokens[index]) and not is_list_number:
            return index
    return None


def _capitalised(word: str) -> str:
    # "pH", "µm" and "β-zone" mean something else with a capital.
    is_latin = unicodedata.name(word[0], '').startswith('LATIN')
    if not is_latin or word[1:2].isupper() or word[0].upper().lower() != word[0]:
        return word
    return word[0].upper() + word[1:]


def _agreeing(tokens: Sequence[str], index: int) -> str:
    token = tokens[index]
    if token.lower() not in ('a', 'an') or index + 1 == len(tokens):
        return token
    before, after = tokens[index - 1] if index else '.', tokens[index + 1]
    is_label = _LABELLED.fullmatch(before) or (token[0] == 'A' and before not in STOPS)
    if is_label or not is_word(after) or after in ('and', 'or', 'is'):
        return token
    return token[0] + 'n' * _starts_with_vowel_sound(after)


def _starts_with_vowel_sound(word: str) -> bool:
    first = word.split('-')[0]
    is_spelt_out = (first.isupper() and len(first) <= 4) or not re.search('[aeiouy]', first.lower())
    if first[:1].isalpha() and is_spelt_out:
        return first[0].upper() in 'AEFHILMNORSX'
    return bool(_VOWEL_SOUND.match(word.lower()))


def _closes_quote(tokens: Sequence[str], index: int) -> bool:
    return tokens[index] == '"' and tokens[:index].count('"') % 2 == 1


def _is_spaced(tokens: Sequence[str], index: int) -> bool:
    if index == 0:
        return False
    before, token = tokens[index - 1], tokens[index]
    if token in _NO_SPACE_BEFORE or _closes_quote(tokens, index):
        return False
    if before == '"':
        return _closes_quote(tokens, index - 1)
    return not (before in _NO_SPACE_AFTER or (before in _BEFORE_A_NUMBER and token[0].isdecimal()))
