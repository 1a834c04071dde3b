"""Editing one text, so that it lacks some features and has others."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from rulelens.schema.vocabulary import Vocabulary
from rulelens.schema.words import (
    BREAK,
    DIGITS,
    NUMBER,
    RARE,
    SPACE,
    WORD_OR_BREAK,
    normalised,
    phrases_in,
    words_and_breaks,
)

_CHUNK = re.compile(r"\S+")
_CHUNK_OR_SPACE = re.compile(r"\S+|\s")
# A model may read only the start of a text of more words than this, so new words go in front of it.
_LONG_TEXT_WORDS = 100
_ANY_NUMBER = "1"


class _Span(NamedTuple):
    """Some characters of a text."""

    start: int
    stop: int


def edit_to_match(text: str, vocabulary: Vocabulary, drop: Iterable[int], add: Iterable[int]) -> str:
    """Return the smallest edit of a text that lacks some features and has others.

    A word is dropped wherever it stands, and a phrase loses one of its words. A new word takes the place of a dropped
    one, or else is added after a comma. All other characters stay. Other features can change too, such as a phrase
    that held a dropped word, so encode the result to see them all.

    Parameters
    ----------
    text : str
        The text.
    vocabulary : Vocabulary
        The features of its column.
    drop, add : iterable of int
        Positions in ``vocabulary.terms``. A term that cannot be had without a dropped one is not added, nor is `RARE`.

    Examples
    --------
    >>> vocabulary = Vocabulary.of_presence("review", ["dull", "great", "not good"])
    >>> edit_to_match("A dull film.", vocabulary, drop=[0], add=[1])
    'A great film.'
    >>> edit_to_match("It is not good", vocabulary, drop=[2], add=[1])
    'It is great good'
    >>> edit_to_match("A film", vocabulary, drop=[], add=[2])
    'A film, not good'
    """
    unwanted = {vocabulary.terms[position] for position in drop}
    wanted = {vocabulary.terms[position]: _spelling(vocabulary, position) for position in add}
    wanted.pop(RARE, None)
    if unwanted:
        wanted = {term: words for term, words in wanted.items() if unwanted.isdisjoint(_terms_in(words, vocabulary))}

    spans = _spans_to_drop(text, vocabulary, unwanted, wanted)
    text = _replaced(text, spans, _lacking(text, vocabulary, wanted))
    # Words that have become neighbours may form an unwanted phrase.
    while spans:
        spans = _spans_to_drop(text, vocabulary, unwanted, wanted)
        text = _replaced(text, spans, [])
    return _extended(text, _lacking(text, vocabulary, wanted), vocabulary)


def _spelling(vocabulary: Vocabulary, position: int) -> str:
    """Return the words with which a text gets a feature."""
    words = (*vocabulary.forms_of(position), vocabulary.words[position])[0]
    return words.replace(SPACE, "").replace(DIGITS, _ANY_NUMBER).replace(NUMBER, _ANY_NUMBER)


def _terms_in(text: str, vocabulary: Vocabulary) -> set[str]:
    """Return the terms of a text, with `RARE` if one of them counts towards that."""
    analyser = vocabulary.analyser
    terms = set(analyser.terms(analyser.forms(text)))
    if RARE in vocabulary.known_terms and not terms <= vocabulary.known_terms:
        terms.add(RARE)
    if len(vocabulary.phrase_positions):
        terms.update(phrases_in(text, analyser.numbers))
    return terms


def _lacking(text: str, vocabulary: Vocabulary, wanted: dict[str, str]) -> list[str]:
    """Return the fewest spellings that give a text all the wanted terms."""
    if not wanted:
        return []
    present = _terms_in(text, vocabulary)
    spellings = []
    # A phrase brings its words along, so the longest go first.
    for term in sorted(wanted.keys() - present, key=lambda term: (-term.count(" "), term)):
        if term not in present:
            spellings.append(wanted[term])
            present |= _terms_in(wanted[term], vocabulary)
    return spellings


def _spans_to_drop(text: str, vocabulary: Vocabulary, unwanted: set[str], wanted: Collection[str]) -> list[_Span]:
    """Return, in order, the unwanted words of a text, and one word of each unwanted phrase."""
    analyser = vocabulary.analyser
    plain = normalised(text)
    has_plain_terms = analyser.keeps_words and analyser.numbers == "keep" and RARE not in unwanted
    if has_plain_terms:
        # This rules out most terms much faster than cutting the text into words does.
        suspects = {term for term in unwanted if all(word in plain for word in term.split(" "))}
    else:
        suspects = unwanted & _terms_in(text, vocabulary)
    if not suspects:
        return []
    if analyser.unit != "word":
        chunks = _CHUNK.finditer(text)
        return [_Span(*chunk.span()) for chunk in chunks if suspects & _terms_in(chunk[0], vocabulary)]

    matches = list(WORD_OR_BREAK.finditer(plain))
    words = [match[1] or BREAK for match in matches]
    dropped = suspects if has_plain_terms else {word for word in set(words) if suspects & _terms_in(word, vocabulary)}
    places = {place for place, word in enumerate(words) if word in dropped}
    if analyser.numbers == "replace":
        words = words_and_breaks(text, analyser.numbers)
    _add_words_of_phrases(places, words, sorted(term for term in suspects if " " in term), wanted)
    return _written_spans(text, plain, [matches[place].span(1) for place in sorted(places)])


def _add_words_of_phrases(places: set[int], words: list[str], phrases: list[str], wanted: Collection[str]) -> None:
    """Add to the places of dropped words one in each phrase: its first word that no wanted term needs."""
    needed_words = {word for term in wanted for word in term.split(" ")}
    for phrase in phrases:
        phrase_words = phrase.split(" ")
        for start in (place for place, word in enumerate(words) if word == phrase_words[0]):
            run = range(start, start + len(phrase_words))
            if words[start : run.stop] == phrase_words and places.isdisjoint(run):
                places.add(min(run, key=lambda place: words[place] in needed_words))


def _written_spans(text: str, plain: str, plain_spans: list[tuple[int, int]]) -> list[_Span]:
    """Return the places in a text of some spans of its normalised form, in which "…" has become "...", say."""
    plain_lengths: Sequence[int] = range(len(text) + 1)
    is_aligned = len(plain) == len(text) and unicodedata.is_normalized("NFKC", text)
    if plain_spans and not is_aligned:
        plain_lengths = _plain_lengths(text)
    spans = []
    for plain_start, plain_stop in plain_spans:
        start = bisect_right(plain_lengths, plain_start) - 1
        stop = bisect_right(plain_lengths, plain_stop) - 1
        spans.append(_Span(start, max(stop, start + 1)))
    return spans


def _plain_lengths(text: str) -> list[int]:
    """Return, for each number of characters from the start of a text, how many they are once normalised."""
    lengths = [0]
    for piece in _CHUNK_OR_SPACE.findall(text):
        before = lengths[-1]
        lengths += [before + len(normalised(piece[: last + 1])) for last in range(len(piece))]
    return lengths


def _replaced(text: str, spans: list[_Span], replacements: list[str]) -> str:
    """Put the replacements in the first spans, and delete the other spans with one space beside each."""
    edited = ""
    position = 0
    for index, (start, stop) in enumerate(spans):
        edited += text[position:start]
        position = max(position, stop)
        next_character = text[position : position + 1]
        if index < len(replacements):
            edited += replacements[index]
        elif next_character == " " and not edited[-1:].strip():
            position += 1
        elif not next_character.isalnum():
            edited = edited.removesuffix(" ")
    return edited + text[position:]


def _extended(text: str, additions: list[str], vocabulary: Vocabulary) -> str:
    """Add words to a text, with commas that keep them from forming phrases."""
    if not additions:
        return text
    # To n-grams, a comma would be one more feature.
    comma = ", " if vocabulary.analyser.unit == "word" else " "
    added = comma.join(additions)
    if len(text.split()) > _LONG_TEXT_WORDS:
        return added + comma + text
    body = text.rstrip()
    if not body:
        return added
    ends_sentence = body[-1] in ".!?,;:"
    return body + (" " if ends_sentence else comma) + added
