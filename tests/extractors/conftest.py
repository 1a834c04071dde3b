"""Models for the contract suite, and a reader that applies printed rules as a person would."""

import json
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\d[\d.]*(?:e[-+]?\d+)?|[^\W\d][\w./-]*|<=|!=|\S')


class Reader:
    """Decides one row from `to_text` alone."""

    def __init__(self, text, row, incomplete):
        self.row, self.incomplete, self.tokens = row, incomplete, []
        self.lines = [line for line in text.splitlines() if re.match(r" *\d+\. ", line)]
        note = re.search(r"replaced by a typical value: (.*)\.", text)
        pairs = re.findall(r'(\S+) for ("[^"]*"|[^,]+)', note[1]) if note else []
        self.fills = {name.strip('"'): float(number) for number, name in pairs}

    def answers(self):
        """Return the label of each rule that fires, in order."""
        found = []
        for line in self.lines:
            self.tokens = TOKEN.findall(line)[1:]
            self.take("ELSE") or self.take("ALWAYS")
            met = []
            if self.take("IF"):
                while not self.take("THEN"):
                    self.take("AND")
                    met.append(self.literal())
            if all(met):
                found.append(self.value())
        return found

    def take(self, words):
        words = words.split()
        if self.tokens[: len(words)] != words:
            return False
        del self.tokens[: len(words)]
        return True

    def value(self):
        sign, token = -1 if self.take("-") else 1, self.tokens.pop(0)
        return json.loads(token) if token[0] == '"' else sign * float(token) if token[0].isdigit() else token

    def items(self, read):
        assert self.take("{")
        found = []
        while not self.take("}"):
            self.take(",")
            found.append(read())
        return found

    def number(self, name):
        return self.fills.get(name, 0.0) if pd.isna(self.row[name]) else float(self.row[name])

    def literal(self):
        if self.tokens[0] == "(" and self.tokens[2] != ",":
            self.take("(")
            name, met = self.tokens[0].strip('"'), self.literal()
            admitted = self.take("or missing )") or not self.take("and not missing )")
            return admitted if pd.isna(self.row[name]) else met
        if (holds := self.take("contains")) or self.take("does not contain"):
            return (self.row[self.value()] > 0) == holds
        read = (lambda: self.row[self.value()] > 0) if self.take("mentions") else self.literal
        if (holds := self.take("any of")) or self.take("none of"):
            return any(self.items(read)) == holds
        if (holds := self.take("at least")) or self.take("fewer than"):
            least = self.value()
            self.take("of")
            return (sum(self.items(read)) >= least) == holds
        if self.tokens[0] in ("-", "[", "(") or self.tokens[1] in ("*", "+", "-"):
            return self.compare(self.total())
        name = self.value()
        cell = self.row[name]
        if (holds := self.take("is missing")) or self.take("is not missing"):
            return pd.isna(cell) == holds
        if self.tokens[0] in (">", "<="):
            met = self.compare(self.number(name))
        elif (holds := self.take("=")) or self.take("!="):
            met = (cell == self.value()) == holds
        else:
            holds = self.take("in") or not self.take("not in")
            met = (cell in self.items(self.value)) == holds
        return met and not (pd.isna(cell) and name in self.incomplete)

    def compare(self, number):
        holds = self.take(">") or not self.take("<=")
        return (number > self.value()) == holds

    def total(self):
        total = 0.0
        while self.tokens[0] not in (">", "<="):
            weight = -1.0 if self.take("-") else 1.0
            self.take("+")
            if self.tokens[1] == "*":
                weight *= self.value()
                self.take("*")
            if self.take("["):
                term = float(self.literal())
                self.take("]")
            elif self.take("("):
                name, _, fill, _ = self.value(), self.take(","), self.value(), self.take("if missing )")
                term = fill if pd.isna(self.row[name]) else float(self.row[name])
            else:
                term = self.number(self.value())
            total += weight * term
        return total


@pytest.fixture(scope="session")
def read_aloud():
    """Apply printed rules to a frame. Unless they are a list, exactly one must fire on each row."""

    def apply(rules, frame):
        text, incomplete = rules.to_text(), {feature.name for feature in rules.schema.features if feature.has_missing}
        answers = [Reader(text, row, incomplete).answers() for row in frame.to_dict("records")]
        assert all(len(found) == 1 or (found and "ELSE" in text) for found in answers)
        return [found[0] for found in answers]

    return apply


def _people(count, rng):
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, count),
            "net income": rng.normal(52_000, 15_000, count),
            "job": rng.choice(np.array(["clerk", "nurse", "O'Neil & co", "pilot", np.nan], object), count),
            "score": rng.random(count).astype(np.float32),
            "region": rng.choice(["north", "south", "east"], count),
        }
    )
    frame.loc[rng.random(count) < 0.15, "net income"] = np.nan
    return frame


@pytest.fixture(scope="session")
def people():
    """A scaled, one-hot encoded network on a table with gaps, and new rows with worse ones."""
    rng = np.random.default_rng(0)
    X, new = _people(500, rng), _people(150, rng)
    merit = X["age"] / 40 + X["net income"].fillna(10_000) / 40_000 + X["job"].isin(["pilot", "nurse"]) + X["score"]
    y = np.array([7, 1, 3])[np.digitize(merit, [2.8, 3.6])]
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), ["age", "net income", "score"]),
        (OneHotEncoder(handle_unknown="ignore"), ["job", "region"]),
    )
    network = MLPClassifier((12, 6), learning_rate_init=0.02, max_iter=150, tol=0.01, random_state=0)
    odd = new.astype({"age": float, "job": object, "region": object})
    for column, value in ("age", np.nan), ("score", np.nan), ("job", "poet"), ("region", "west"), ("region", None):
        odd.loc[rng.random(len(odd)) < 0.15, column] = value
    return SimpleNamespace(model=make_pipeline(encoder, network).fit(X, y), X=X, new=new, odd=odd)


@pytest.fixture(scope="session")
def posts():
    """A network on sparse word weights, of which a few words tell the class."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=400)
    X = sparse.random_array((400, 3000), density=0.003, rng=rng).tolil()
    for _ in range(2):
        X[np.arange(400), 3 * y + rng.integers(3, size=400)] = 1 + rng.random(400)
    X = sparse.csr_matrix(X, dtype=np.float32)
    network = MLPClassifier((8,), learning_rate_init=0.02, max_iter=60, tol=0.05, n_iter_no_change=2, random_state=0)
    labels = np.array(["cars", "faith", "space"])[y]
    return SimpleNamespace(model=network.fit(X, labels), X=X, names=[f"w{index}" for index in range(3000)])
