"""Editing one text, so that it lacks some features and has others."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from rulelens.schema.vocabulary import Vocabulary
from rulelens.schema.words import DIGITS, NUMBER, RARE, SPACE, WORD_OR_BREAK, normalised, phrases_in

_CHUNK = re.compile(r"\S+")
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
    present = unwanted & _terms_in(text, vocabulary) if unwanted else set()
    if not present:
        return []
    if vocabulary.analyser.unit != "word":
        chunks = _CHUNK.finditer(text)
        return [_Span(*chunk.span()) for chunk in chunks if present & _terms_in(chunk[0], vocabulary)]

    words, spans = zip(*_words_and_breaks(text), strict=True)
    analyser = vocabulary.analyser
    if not analyser.keeps_words or analyser.numbers != "keep" or RARE in present:
        dropped = {word for word in set(words) if present & _terms_in(word, vocabulary)}
    else:
        dropped = present
    places = {place for place, word in enumerate(words) if word in dropped}

    needed_words = {word for term in wanted for word in term.split(" ")}
    for phrase in sorted(term for term in present if " " in term):
        length = phrase.count(" ") + 1
        for start in range(len(words) - length + 1):
            run = range(start, start + length)
            if places.isdisjoint(run) and _is_phrase(words[start : start + length], phrase, vocabulary):
                places.add(min(run, key=lambda place: words[place] in needed_words))
    return [spans[place] for place in sorted(places)]


def _is_phrase(words: tuple[str, ...], phrase: str, vocabulary: Vocabulary) -> bool:
    joined = " ".join(words)
    if NUMBER not in phrase:
        return joined == phrase
    return all(words) and phrase in _terms_in(joined, vocabulary)


def _words_and_breaks(text: str) -> Iterator[tuple[str, _Span]]:
    """Yield what `words.words_and_breaks` returns, each with its place in the text as it was written."""
    for chunk in _CHUNK.finditer(text):
        written = chunk[0]
        plain = normalised(written)
        # Normalising may change the number of characters, as from "…" to "...".
        if written.isascii():
            plain_lengths = list(range(len(written) + 1))
        else:
            plain_lengths = [len(normalised(written[:stop])) for stop in range(len(written) + 1)]
        for match in WORD_OR_BREAK.finditer(plain):
            word = match[1] or ""
            start = bisect_right(plain_lengths, match.start()) - 1
            stop = max(bisect_right(plain_lengths, match.start() + len(word)) - 1, start + 1)
            yield word, _Span(chunk.start() + start, chunk.start() + stop)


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
