"""The sentences that say how the words in the rules are found and measured in a text."""

from collections.abc import Iterator, Mapping, Sequence

from rulelens.exports.printout.word_lists import split_words
from rulelens.exports.wording import feature_text, forms_text, value_text
from rulelens.exports.words import Measure, Word, measured_features, word_at
from rulelens.rules.model import RuleModel
from rulelens.schema import Schema
from rulelens.schema.vocabulary import Vocabulary
from rulelens.schema.words import DIGITS, NUMBER, RARE, SPACE

# How the sentences start by which the parser knows that the words are stems or n-grams.
STEMS_OPENING = "Words with the same stem"
NGRAMS_OPENING = "A word here is up to"

_MATRIX_NOTE = "A text contains a word if the word's column in the matrix is above 0."
_WORD_NOTE = (
    "A word is a whole run of letters and digits, in any case. It goes on over an apostrophe (don't), and over a "
    "point or comma between digits (1,999.5)."
)
_NGRAM_NOTE = f"{NGRAMS_OPENING} three characters in a row, in any case. {SPACE} is a space or an end of the text."
_PHRASE_NOTE = "A phrase counts where its words follow each other with only spaces or one hyphen between them."
_MEASURE_NOTES: dict[Measure, str] = {
    "has": 'has("w") is 1 if the text contains the word w, and otherwise 0.',
    "count": 'count("w") is how often w occurs in the text.',
    "ratio": 'ratio("w") is how often w occurs in the text, divided by how often the text\'s most frequent word does.',
    "": "A quoted word in a comparison or a sum stands for its value in the matrix.",
}


def word_notes(rules: RuleModel) -> list[str]:
    """Return the notes on the words in the rules, if there are any."""
    schema = rules.schema
    words = {index: word_at(schema, index) for index in rules.graph.features if schema[index].kind == "word"}
    if not words:
        return []
    measures = {words[index].measure for index in measured_features(rules.graph, schema) if index in words}
    return [
        *_about_the_columns(schema, list(words.values())),
        *(note for measure, note in _MEASURE_NOTES.items() if measure in measures),
        *_glossary(rules, words),
    ]


def _about_the_columns(schema: Schema, words: Sequence[Word]) -> Iterator[str]:
    """Say what a word is. A sentence that does not hold for all the text columns names those that it is about."""
    if any(word.vocabulary is None for word in words):
        yield _MATRIX_NOTE
    columns_by_sentence: dict[str, list[str]] = {}
    column_count = 0
    for vocabulary in schema.vocabularies:
        own_words = [word for word in words if word.vocabulary is vocabulary]
        if own_words:
            column_count += 1
            for sentence in _about_a_column(vocabulary, own_words):
                columns_by_sentence.setdefault(sentence, []).append(value_text(vocabulary.column))
    for sentence, columns in columns_by_sentence.items():
        yield sentence if len(columns) == column_count else f"In {', '.join(columns)}: {sentence}"


def _about_a_column(vocabulary: Vocabulary, words: Sequence[Word]) -> Iterator[str]:
    analyser = vocabulary.analyser
    has_words = analyser.unit == "word"
    yield _WORD_NOTE if has_words else _NGRAM_NOTE
    if analyser.language:
        yield f"{STEMS_OPENING} (Snowball, {analyser.language}) count as one, even in forms not shown here."
    if any(word.is_phrase for word in words):
        yield _PHRASE_NOTE
    if analyser.numbers == "delete":
        yield "Words that hold a digit are skipped."
    if analyser.numbers == "replace":
        yield f"{NUMBER} is any word that holds a digit." if has_words else f"{DIGITS} is any number."
    if any(word.term == RARE for word in words):
        known_count = len(vocabulary.terms) + len(vocabulary.ignored) - 1
        yield f"{RARE} is any word that was rare or absent in training: all but the {known_count:,} in the rules file."


def _glossary(rules: RuleModel, words: Mapping[int, Word]) -> Iterator[str]:
    """Give, in alphabetical order, the forms of each stem, and a word for each n-gram that no word list shows."""
    listed: set[int] = set()
    for total in rules.graph.score.totals if rules.graph.score is not None else ():
        word_lines, _ = split_words(total, rules.schema)
        listed.update(line.feature for line in word_lines)
    for heading, is_ngram in ("Other forms", False), ("Examples", True):
        entries = [
            f"{feature_text(rules.schema, index)} {forms_text(word)}"
            for index, word in sorted(words.items(), key=lambda pair: pair[1].term)
            if word.forms and word.is_ngram == is_ngram and not (is_ngram and index in listed)
        ]
        if entries:
            yield f"{heading}: {', '.join(entries)}."
