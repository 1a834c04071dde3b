import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulelens.networks.text.edits import edit_to_match
from rulelens.networks.text.random_edits import TextEditor, draw_pairs
from rulelens.schema.vocabulary import Analyser, Vocabulary
from rulelens.schema.words import RARE, phrases_in, words_in

TERMS = ["bad", "film", "good", "not", "not good", "not very good", "very", "well made"]
VOCABULARY = Vocabulary.of_presence("text", TERMS)


def edited(text, drop=(), add=()):
    return edit_to_match(text, VOCABULARY, map(TERMS.index, drop), map(TERMS.index, add))


@pytest.mark.parametrize(
    ("text", "drop", "add", "expected"),
    [
        ("A BAD film, bad.", ["bad"], [], "A film,."),
        ("Bad\nfilm…  ﬁlm — “Bad”", ["film"], [], "Bad\n…  — “Bad”"),
        ("A bad film", ["bad"], ["good"], "A good film"),
        ("It is not good.", ["not good"], [], "It is good."),
        ("It is not good.", ["not good"], ["not"], "It is not."),
        ("not bad good", ["bad", "not good"], [], "good"),
        ("A film.", [], ["good", "not good", "film"], "A film. not good"),
        ("It is not", [], ["good"], "It is not, good"),
        ("badly done", ["bad"], [], "badly done"),
        ("good", ["good"], ["not good"], ""),
        ("", [], ["bad"], "bad"),
    ],
)
def test_the_smallest_edit(text, drop, add, expected):
    assert edited(text, drop, add) == expected


def test_a_long_text_gets_new_words_in_front():
    assert edited("x " * 200, add=["bad"]).startswith("bad, x")


PIECES = st.sampled_from(["not", "Very", "GOOD", "ﬁlm", "well", "made", "é", " ", " ", " ", "-", ".", "…", "\n", "'"])


@given(st.lists(PIECES, max_size=20), st.sets(st.sampled_from(TERMS)), st.sets(st.sampled_from(TERMS)))
def test_an_edit_lacks_and_has_what_it_should(pieces, drop, add):
    def items(text):
        return {*words_in(text), *phrases_in(text)}

    result = items(edited(" ".join(pieces).replace("  ", ""), drop, add))
    assert drop.isdisjoint(result)
    assert {term for term in add if drop.isdisjoint(items(term))} <= result


def test_stems_ngrams_and_rare_words_are_edited_too():
    stems = Vocabulary("t", Analyser(language="english"), ("run", "studi", RARE), ("runs", "study", RARE), (1.0,) * 3)
    assert edit_to_match("She studies, studied hard", stems, [1], [0]) == "She runs, hard"
    assert edit_to_match("She studies hard", stems, [2], []) == "studies"
    ngrams = Vocabulary("t", Analyser("characters"), ("␣ca", "og␣"), ("␣ca", "og␣"), (1.0, 1.0))
    assert edit_to_match("a Cat scan", ngrams, [0], [1]) == "a og scan"


def test_random_edits_drop_swap_and_splice():
    texts = ["a0 a1 a2 a3 a4 a5 a6 a7 a8 a9", "b0 b1 b2 b3 b4 b5 b6 b7 b8 b9", "", "c0"]
    edits = TextEditor(texts).edit(np.zeros(300, int), np.ones(300, int), np.random.default_rng(0))
    kinds = set()
    for edit in edits:
        words = edit.split()
        assert set(words) <= set(" ".join(texts).split())
        if edit in texts[0]:
            kinds.add("span")
        elif words == sorted(set(words)):
            kinds.add("splice" if "b" in edit else "drop")
        else:
            assert len(words) == 10
            kinds.add("swap")
    assert kinds == {"span", "splice", "drop", "swap"}


def test_partners_are_all_the_rows_of_other_classes():
    labels = np.array([2, 0, 2, 3, 0])
    bases, partners = draw_pairs(labels, 500, np.random.default_rng(0))
    expected = {(base, other) for base in range(5) for other in range(5) if labels[base] != labels[other]}
    assert set(zip(bases.tolist(), partners.tolist(), strict=True)) == expected
