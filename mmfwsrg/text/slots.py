"""Reports as scripts, in which a disease's name is a pointer and a slot, and the way back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from mmfwsrg.structures import Lesion, Sentence

from .mentions import Mention, MentionMatcher
from .plurals import inflect, is_countable, is_plural
from .tokenizer import STOPS, detokenize, spelled_tokens, split_sentences


class Slot(IntEnum):
    """The kind of noun that stood here, which the words around it agree with."""

    ONE = 0
    MASS = 1
    MANY = 2
    SENTENCE = 3
    """A whole plain sentence, for a disease that the report describes without naming it."""


@dataclass(frozen=True)
class Pointer:
    disease: str


Item = str | Slot | Pointer

NOTHING_DETECTED = 'No lesion was detected among the diseases that this model knows.'
_PLURAL_VERBS = {'is': 'are', 'was': 'were', 'has': 'have', 'appears': 'appear', 'shows': 'show'}
_SINGULAR_VERBS = {plural: singular for singular, plural in _PLURAL_VERBS.items()}
_BEFORE_AN_ARTICLE = {'is', 'was', 'shows', 'show', 'reveals', 'reveal', 'has', 'with', 'of', 'and'}


def to_script(tokens: list[str], mentions: Sequence[Mention], found: Sequence[str]) -> list[Item]:
    """Names each found disease once. A sentence with any other assertion is left out."""
    script: list[Item] = []
    unsaid = list(found)
    for sentence in split_sentences(tokens):
        own = [mention for mention in mentions if mention.start in sentence]
        names = [mention.disease for mention in own]
        if len(set(names)) < len(names) or not set(names) <= set(unsaid):
            continue
        unsaid = [name for name in unsaid if name not in names]
        done = sentence.start
        for mention in own:
            lead = tokens[done : mention.start]
            # The pointer follows a list number, as a stop would end its reach.
            opening = max((i + 1 for i, token in enumerate(lead) if token in STOPS), default=0)
            opening = opening if mention is own[0] else len(lead)
            script += [*lead[:opening], Pointer(mention.disease), *lead[opening:]]
            script.append(_slot(mention))
            done = mention.end
        script += tokens[done : sentence.stop]
    if unsaid and script and script[-1] not in STOPS:
        script.append('.')
    return script + [item for name in unsaid for item in (Pointer(name), Slot.SENTENCE)]


def _slot(mention: Mention) -> Slot:
    if mention.plural:
        return Slot.MANY
    return Slot.ONE if is_countable(mention.disease) else Slot.MASS


def from_script(
    script: Sequence[Item],
    lesions: Sequence[Lesion],
    matcher: MentionMatcher,
    cut_short: bool = False,
    coverage: bool = True,
) -> tuple[Sentence, ...]:
    """Readable sentences that assert the lesions' diseases, each once, and no other disease.

    A decoder can still spell a name out in plain words, deny what it found, or repeat itself.
    Such a sentence is dropped, and with `coverage` a plain one names whatever is then unsaid.
    """
    found = dict.fromkeys(lesion.disease for lesion in lesions)
    drafts = list(_drafts(script))
    if cut_short and len(drafts) > 1 and drafts[-1][0][-1] not in STOPS:
        drafts.pop()
    kept: dict[tuple[str, ...], tuple[bool, list[str]]] = {}
    for words, names in drafts:
        mentions = matcher.find([word.lower() for word in words])
        asserted = [mention.disease for mention in mentions if mention.is_asserted]
        if asserted == names and all(m.is_asserted or m.disease not in found for m in mentions):
            numbered = len(words) > 2 and words[0].isdecimal() and words[1] == '.'
            kept.setdefault(tuple(words[2 * numbered :]), (numbered, names))
    said = {name for _, names in kept.values() for name in names}
    for name in found:
        if coverage and name not in said:
            kept[tuple(_plain_sentence(name))] = False, [name]
    sentences, number = [], 0
    for body, (numbered, names) in kept.items():
        number += numbered
        text = detokenize([*([str(number), '.'] * numbered), *body])
        sentences.append(Sentence(text, tuple(x.id for x in lesions if x.disease in names)))
    return tuple(sentences) or (() if found else (Sentence(NOTHING_DETECTED),))


def _drafts(script: Sequence[Item]) -> Iterator[tuple[list[str], list[str]]]:
    """Each sentence's words, and the diseases that its slots took."""
    words: list[str] = []
    filled: list[tuple[int, Slot, str]] = []
    disease = ''
    for item in script:
        if isinstance(item, Pointer):
            disease = item.disease
        elif item is Slot.SENTENCE:
            words += ['.'] * bool(words and words[-1] not in STOPS) + ['slot', '.']
            filled.append((len(words) - 2, item, disease))
        elif isinstance(item, Slot):
            filled.append((len(words), item, disease))
            words.append('slot')
        else:
            words.append(item)
    for span in split_sentences(words):
        sentence, own = words[span.start : span.stop], [f for f in filled if f[0] in span]
        for index, slot, name in reversed(own):
            sentence = _fill(sentence, index - span.start, slot, name)
        yield sentence, [name for _, _, name in own]


def _plain_sentence(name: str) -> list[str]:
    return _fill(['there', 'is', 'slot', '.'], 2, Slot.MASS, name)


def _fill(words: list[str], index: int, slot: Slot, name: str) -> list[str]:
    """Writes a name into its slot, and mends the article and verb if it is another kind of noun."""
    before, after = words[:index], words[index + 1 :]
    if slot is Slot.SENTENCE:
        return before + _plain_sentence(name)
    written = inflect(name, slot is Slot.MANY or is_plural(name))
    plural = is_plural(written)
    single = is_countable(name) and not plural
    if not single:
        articles = [i for i, word in enumerate(before) if word in ('a', 'an') and i >= index - 3]
        before = [word for i, word in enumerate(before) if i not in articles[-1:]]
    elif slot is Slot.MASS and (not before or before[-1] in {*_BEFORE_AN_ARTICLE, ',', '.'}):
        before = [*before, 'a']
    if plural != (slot is Slot.MANY):
        verbs = _PLURAL_VERBS if plural else _SINGULAR_VERBS
        if 'there' in before[:-1]:
            verb = before.index('there') + 1
            before[verb] = verbs.get(before[verb], before[verb])
        elif after:
            after[0] = verbs.get(after[0], after[0])
    return [*before, *spelled_tokens(written), *after]
