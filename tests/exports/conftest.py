"""Random rules with rows on their edges, and hand-made rules of extreme shapes."""

import math
from dataclasses import replace
from decimal import Decimal
from itertools import chain, product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

from rulelens.data.preparation.text import TextColumn, TextFeatureSpec
from rulelens.rules.conditions import InSet, Literal, MofN, Sum, Threshold, WeightedSum, above
from rulelens.rules.evaluator import sum_values
from rulelens.rules.formula import Bounds, Formula
from rulelens.rules.graph import Graph, GraphBuilder, Leaf, Rule, Step
from rulelens.rules.record import CurvePoint
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.rules.storage import class_array
from rulelens.ruleset import RuleSet
from rulelens.schema import Schema
from rulelens.schema.vocabulary import Analyser, Vocabulary

ODD = [
    *("it's", 'a "b"', "two words", "select", "<script>alert(1)</script>", "=1+1", "věk", "年齢", "a\\", "a\nb"),
    *("'''", "%s ? :x $1", "*/ --", "&amp;", "{{x}}", "\\N", "node_", "x[0,1]", "label", "a\rb", "@x", "]]>", "nan"),
]
CATEGORIES = [ODD[:6], ODD[6:12], ODD[12:], [1, 2, 30], [False, True], [0.1, 2.5], ["1", "2"]]
LABELS = [[0, 1], [1, 2, 3], [False, True], [0.5, -1.0], ODD[:5], ODD[5:11], ODD[11:16], ODD[16:]]

short = st.integers(-999, 999).map(lambda number: number / 100)
magnitudes = st.floats(1e-30, 1e30)
numbers = short | short.map(np.float32).map(float) | magnitudes | magnitudes.map(lambda number: -number)


def counted(graph, X, labels=("no", "yes")):
    """Rules whose support comes from a network that agrees with them on all but every seventh row."""
    schema, matrix = X if isinstance(X, tuple) else Schema.infer(X)
    classes = class_array(list(labels))
    taught = RuleSet.with_support(graph, schema, classes, matrix, np.zeros(matrix.shape[0], int)).decide(matrix)
    taught[6::7] = (taught[6::7] + 1) % len(labels)
    return RuleSet.with_support(graph, schema, classes, matrix, taught, "cart")


def measured(graph, X, bounds, target="price", **known):
    """Rules for a number, whose network is 10 above them on every other row and 30 below on the rest."""
    schema, matrix = X if isinstance(X, tuple) else Schema.infer(X)
    parts = graph.with_bounds(Bounds(*map(float, bounds))), schema, class_array([target]), matrix
    own = RuleSet.with_support(*parts, np.zeros(matrix.shape[0])).numbers(matrix)
    return RuleSet.with_support(*parts, own + np.resize([10.0, -30.0], len(own)), "cart", **known)


def conditions(schema):
    numeric = np.flatnonzero(~schema.is_category).tolist()
    atoms = st.builds(Threshold, st.sampled_from(numeric), numbers | st.just(math.inf), st.booleans())
    for index in np.flatnonzero(schema.is_category).tolist():
        # Where a missing value counts as the category "nan", no method gives it an outcome of its own.
        missing = (
            st.just(False) if "nan" in schema[index].categories and not schema[index].has_missing else st.booleans()
        )
        codes = st.sets(st.integers(0, len(schema[index].categories) - 1)).map(sorted).map(tuple)
        atoms |= st.builds(InSet, st.just(index), codes, missing)
    literals = st.lists(st.builds(Literal, atoms, st.booleans()), min_size=1, max_size=4).map(tuple)
    terms = st.lists(st.tuples(st.sampled_from(numeric) | atoms, numbers), min_size=1, max_size=5)
    sums = terms.map(lambda pairs: Sum(*zip(*pairs, strict=True)))
    return atoms, st.builds(MofN, st.integers(1, 3), literals), sums


def blocks(literals, leaves, depth=0):
    """The steps of a block of a nested list. Only the outermost must end in a leaf."""
    leaf_below = leaves.map(lambda leaf: [Step(depth + 1, leaf)])
    bodies = leaf_below if depth == 2 else leaf_below | st.deferred(lambda: blocks(literals, leaves, depth + 1))
    clauses = st.builds(lambda literal, body: [Step(depth, literal), *body], literals, bodies)
    endings = st.lists(leaves.map(lambda leaf: Step(depth, leaf)), min_size=depth == 0, max_size=1)
    return st.builds(
        lambda found, ending: [*chain(*found), *ending], st.lists(clauses, min_size=1, max_size=2), endings
    )


def scores(atoms, numeric, class_count):
    """Scores whose small whole points often tie."""
    points = st.integers(-2, 2).map(float)
    literals = st.builds(Literal, atoms, st.booleans())
    simple = st.builds(ScoreLine, literals, points) | st.builds(ScoreLine, st.sampled_from(numeric), short)
    lines = simple | st.builds(ScoreLine, literals, points, st.lists(simple, min_size=1, max_size=2).map(tuple))
    labels = st.lists(st.integers(0, class_count - 1), min_size=2, max_size=4, unique=True)

    def totals(chosen):
        own_lines = st.lists(lines, max_size=3).map(tuple)
        return st.tuples(*(st.builds(ClassScore, st.just(label), points, own_lines) for label in chosen))

    return labels.flatmap(totals).map(Score)


def bend(test, holds, slope, jump=0):
    """A slope on one side of a threshold, whose points at that threshold are exactly the jump."""
    points = jump - Decimal(repr(slope)) * Decimal(repr(test.value))
    return ScoreLine(Literal(test, holds), float(points), (ScoreLine(test.feature, slope),))


def giving_numbers(draw, graph, atoms, schema):
    """Turn a score into one total with bends, or give each leaf a formula."""
    if graph.score is not None:
        tests = st.builds(above, st.just(schema), st.integers(0, 1), short, st.none() | st.booleans())
        bends = draw(st.lists(st.builds(bend, tests, st.booleans(), short, st.integers(0, 1)), max_size=3))
        lines = [line for total in graph.score.totals for line in total.lines]
        return Graph.from_score(Score((ClassScore(0, draw(short), (*lines, *bends)),)))
    terms = st.lists(st.tuples(st.integers(0, 1) | atoms, short | st.just(3e-06)), min_size=1, max_size=3)
    sums = st.just(Sum((), ())) | terms.map(lambda pairs: Sum(*zip(*pairs, strict=True)))
    formulas = st.builds(Formula, short, sums)
    nodes = [Leaf(0, formula=draw(formulas)) if isinstance(node, Leaf) else node for node in graph.nodes]
    return replace(graph, nodes=tuple(nodes))


@st.composite
def random_rules(draw, shapes=("list", "tree", "dag", "nested", "score"), gives_number=False):
    names = draw(st.lists(st.sampled_from(ODD), min_size=2, max_size=5, unique=True))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    pools = {name: draw(st.sampled_from(CATEGORIES)) for name in names[2:]}
    pools |= {name: draw(st.lists(numbers, min_size=2, max_size=4)) for name in names[:2]}
    pools = {name: pool + [None] * draw(st.booleans()) for name, pool in pools.items()}
    training = pd.DataFrame({name: pd.Series((pools[name] * 12)[:12], dtype=object) for name in names})
    schema, matrix = Schema.infer(training, categorical=range(2, len(names)))
    atoms, m_of_n, sums = conditions(schema)
    # A sum's threshold is its value on a row, so that one different rounding changes the answer.
    on_a_row = sums.map(lambda total: WeightedSum(total, float(rng.choice(sum_values(total, matrix, schema)))))
    tests = st.sampled_from([atoms, atoms, m_of_n, on_a_row]).flatmap(lambda kind: kind)
    labels = draw(st.sampled_from(LABELS))
    leaves = st.integers(0, len(labels) - 1).map(Leaf)
    shape = draw(st.sampled_from(shapes))
    if shape == "score":
        graph = Graph.from_score(draw(scores(atoms, [0, 1], len(labels))))
    elif shape == "nested":
        graph = Graph.from_steps(draw(blocks(st.builds(Literal, tests, st.booleans()), leaves)))
    elif shape == "list":
        literals = st.lists(st.builds(Literal, tests, st.booleans()), min_size=1, max_size=3).map(tuple)
        graph = Graph.from_list(
            [*draw(st.lists(st.builds(Rule, literals, leaves), max_size=5)), Rule((), draw(leaves))]
        )
    else:
        builder = GraphBuilder()
        handles = [builder.leaf(label) for label in range(len(labels))]
        for test in draw(st.lists(tests, min_size=1, max_size=8)):
            handles.append(builder.branch(test, *rng.permutation([handles[-1], rng.choice(handles[:-1])]).tolist()))
        graph = getattr(builder, shape)(handles[-1])
    if gives_number:
        graph = giving_numbers(draw, graph, atoms, schema)
        for name in names[:2]:
            pools[name] += [-1e6, -2.5, 0.0, 7.0, 1e6]

    for atom in _thresholds(graph):
        # The floats beside 0 are left out, because PostgreSQL refuses a product that underflows.
        beside = np.nextafter(atom.value, [-math.inf, math.inf]).tolist() if atom.value else [-1e-99, 1e-99]
        pools[names[atom.feature]] += [atom.value, *beside, float(np.float32(atom.value))]
    for name, pool in pools.items():
        unseen = {str: ["unseen"], bool: []}.get(type(pool[0]), [77])
        pools[name] = rng.choice(np.array([*pool, *unseen, None], object), 80)
    X = pd.concat([training, pd.DataFrame(pools, dtype=object)], ignore_index=True)
    X = X.astype(dict.fromkeys(names[:2], draw(st.sampled_from(["float64", "float64", "float32"]))))
    if gives_number:
        return measured(graph, (schema, matrix), (-40, 60.5), draw(st.sampled_from(ODD))), X
    return counted(graph, (schema, matrix), labels), X


def _thresholds(graph):
    for test in graph.conditions:
        parts = test.sum.inputs if isinstance(test, WeightedSum) else [test]
        for part in [literal.condition for literal in test.literals] if isinstance(test, MofN) else parts:
            if isinstance(part, Threshold) and part.value < math.inf:
                yield part


def _uniform(rows, columns):
    return pd.DataFrame(np.random.default_rng(0).random((rows, columns)).round(2)).add_prefix("x")


def deep_tree(depth=1500):
    builder = GraphBuilder()
    handle = builder.leaf(0)
    for step in reversed(range(depth)):
        leaf = builder.leaf(step % 2)
        if step % 2:
            handle = builder.branch(Threshold(0, 1 - step / depth), leaf, handle)
        else:
            handle = builder.branch(Threshold(1, step / depth), handle, leaf)
    return counted(builder.tree(handle), X := _uniform(40, 2)), X


def parity(width, shape):
    builder = GraphBuilder()
    even, odd = builder.leaf(0), builder.leaf(1)
    for feature in range(width):
        even, odd = (builder.branch(Threshold(feature, 0.5), *sides) for sides in ((odd, even), (even, odd)))
    return counted(getattr(builder, shape)(even), X := _uniform(40, width)), X


def long_conditions(shape, length=1100):
    X, rng = _uniform(30, 20), np.random.default_rng(1)
    schema, matrix = Schema.infer(X)
    features, cuts = rng.integers(20, size=length).tolist(), rng.random(length).round(2).tolist()
    total = Sum(tuple(features), tuple(rng.normal(size=length).round(2).tolist()))
    low, high = (WeightedSum(total, value) for value in np.sort(sum_values(total, matrix, schema))[[8, 20]].tolist())
    many = MofN(length // 2, tuple(Literal(Threshold(*pair)) for pair in zip(features, cuts, strict=True)))
    if shape == "list":
        always = tuple(Literal(Threshold(feature, -cut)) for feature, cut in zip(features, cuts, strict=True))
        premises = [(*always, Literal(high)), (Literal(low, False),), (Literal(many),), ()]
        return counted(Graph.from_list([Rule(p, Leaf(i)) for i, p in enumerate(premises)]), X, "abcd"), X
    builder = GraphBuilder()
    shared = builder.branch(low, builder.leaf(0), builder.leaf(1))
    return counted(
        builder.dag(builder.branch(many, shared, builder.branch(high, builder.leaf(2), shared))), X, "abc"
    ), X


def long_list(count=5000, classes=2):
    rules = [Rule((Literal(Threshold(i % 3, 1 - i / count)),), Leaf(i % classes)) for i in range(1, count)]
    labels = [f"class {number}" for number in range(classes)]
    return counted(Graph.from_list([*rules, Rule((), Leaf(0))]), X := _uniform(200, 3), labels), X


def deep_nested_list(depth=60):
    opening = [Step(level, Literal(Threshold(0, level / depth))) for level in range(depth)]
    closing = []
    for level in reversed(range(1, depth + 1)):
        closing += [Step(level, Literal(Threshold(1, level / depth))), Step(level + 1, Leaf(level % 2))]
    return counted(Graph.from_steps([*opening, *closing, Step(0, Leaf(0))]), X := _uniform(40, 2)), X


def wide_score(class_count, line_count, name="x"):
    rng = np.random.default_rng(2)
    X = _uniform(60, 20).rename(columns=lambda column: column.replace("x", name))
    schema, _ = Schema.infer(X)

    def line():
        feature = int(rng.integers(20))
        if rng.random() < 0.3:
            return ScoreLine(feature, round(rng.normal(), 2))
        return ScoreLine(Literal(above(schema, feature, round(rng.random(), 2))), float(rng.integers(1, 4)))

    totals = [ClassScore(label, 0.0, tuple(line() for _ in range(line_count))) for label in range(class_count)]
    labels = [f"class {number}" for number in range(class_count)]
    return counted(Graph.from_score(Score(tuple(totals))), X, labels), X


EXTREMES = {
    "deep nested list": deep_nested_list,
    "score of 26 classes": lambda: wide_score(26, 8),
    "score of long totals": lambda: wide_score(3, 250),
    "deep tree": deep_tree,
    "bushy tree": lambda: parity(10, "tree"),
    "deepest nesting": lambda: parity(6, "tree"),
    "10^21 paths": lambda: parity(70, "dag"),
    "long conditions in a list": lambda: long_conditions("list"),
    "long conditions in a DAG": lambda: long_conditions("dag"),
    "5000 rules": long_list,
    "one rule": lambda: (counted(Graph((Leaf(1),)), X := _uniform(3, 1)), X),
}


@pytest.fixture(scope="session", params=EXTREMES)
def extreme(request):
    return EXTREMES[request.param]()


@pytest.fixture(scope="session")
def make():
    return SimpleNamespace(
        random=random_rules(),
        random_numbers=random_rules(("list", "tree", "nested", "score", "score"), gives_number=True),
        of_shapes=random_rules,
        measured=measured,
        over_words=random_word_rules,
        wide_score=wide_score,
        deep_tree=deep_tree,
        counted=counted,
        parity=parity,
        long_list=long_list,
        odd=ODD,
    )


@pytest.fixture(scope="session")
def loans():
    """Three readable rules over a table with a category and missing values."""
    X = pd.DataFrame(
        {
            "age": [20, 30, 45, 60, 70, 25, 50, 41],
            "income": [1000.0, 5200.5, None, 9000.0, 2000.0, 3000.0, 7000.0, 4000.0],
            "job": ["none", "nurse", "nurse", "pilot", "none", "cook", "cook", "pilot"],
        },
        index=list("abcdefgh"),
    )
    rules = [
        Rule((Literal(InSet(2, (1,))),), Leaf(0)),
        Rule((Literal(Threshold(0, 40.0, True)), Literal(Threshold(1, 5000.0))), Leaf(1)),
        Rule((), Leaf(0)),
    ]
    return counted(Graph.from_list(rules), X), X


@pytest.fixture(scope="session")
def forms():
    """A nested list, a DAG and two scores over one small table."""
    X = pd.DataFrame(
        {
            "age": [20, 30, 45, 60, 70, 25, 50, 41, 35, 40],
            "debt": [0, 900, 100, 0, 700, 800, 0, 600, 0, 0],
            "job": ["cook", "nurse"] * 5,
        }
    )
    nurse, indebted = Literal(InSet(2, (1,))), Literal(Threshold(1, 500.0))
    over_30, over_50 = Literal(Threshold(0, 30.0, True)), Literal(Threshold(0, 50.0))
    steps = [
        *(Step(0, nurse), Step(1, over_30), Step(2, over_50.negated()), Step(3, Leaf(1))),
        *(Step(1, indebted), Step(2, Leaf(0))),
        *(Step(0, over_50), Step(1, Leaf(1)), Step(0, Leaf(0))),
    ]
    builder = GraphBuilder()
    no, yes = builder.leaf(0), builder.leaf(1)
    shared = builder.branch(indebted.condition, no, yes)
    root = builder.branch(nurse.condition, shared, builder.branch(over_50.condition, shared, no))
    lines = (ScoreLine(nurse, 5.0, (ScoreLine(indebted, -3.0),)), ScoreLine(0, 0.1))
    totals = (ClassScore(0, 6.0, ()), ClassScore(1, 0.0, lines), ClassScore(2, 2.0, (ScoreLine(indebted, 4.0),)))
    return SimpleNamespace(
        X=X,
        nested=counted(Graph.from_steps(steps), X),
        tree=counted(builder.tree(root), X),
        dag=counted(builder.dag(root), X),
        score=counted(Graph.from_score(Score(totals[:2])), X),
        three_scores=counted(Graph.from_score(Score(totals)), X, ["no", "yes", "ask"]),
    )


@pytest.fixture(scope="session")
def houses():
    """Points, and a list with formulas, that give the price of a house."""
    X = pd.DataFrame(
        {
            "area": [50, 80, 100, 120, 160, 200, 240, 90],
            "age": [5, 70, None, 30, 20, 65, 0, 40],
            "district": ["centre", "north"] * 4,
        }
    )
    schema, _ = Schema.infer(X)
    centre, large = InSet(2, (0,)), above(schema, 0, 150.0)
    lines = (
        bend(large, True, -300.0),
        ScoreLine(Literal(Threshold(1, 60.0)), 8000.0),
        ScoreLine(0, 1400.0),
        ScoreLine(Literal(centre), 0.0, (ScoreLine(0, 250.0),)),
        ScoreLine(Literal(Threshold(1, 10.0)), -15000.0),
        ScoreLine(1, -420.0),
    )
    listed = [
        Rule((Literal(large),), Leaf(0, formula=Formula(95000.0, Sum((0, 1), (1350.0, -420.0))))),
        Rule((Literal(Threshold(1, 60.0)),), Leaf(0, formula=Formula(118000.0))),
        Rule((), Leaf(0, formula=Formula(-4000.0, Sum((0, centre), (1400.0, 31000.0))))),
    ]
    curve = [CurvePoint(1, 2, 0.5, 2, "score"), CurvePoint(1, 8, 0.9996, 8, "score")]
    bounds = (60000, 520000)
    return SimpleNamespace(
        X=X,
        points=measured(Graph.from_score(Score((ClassScore(0, 52000.0, lines),))), X, bounds, curve=curve),
        formulas=measured(Graph.from_list(listed), X, bounds, monotone={"area": 1, "age": -1}),
    )


@pytest.fixture(scope="session")
def mails():
    """Rules over the stemmed words of a raw text column."""
    X = pd.DataFrame({"size": [1, 9, 2, 3], "body": ["Winning prizes!", "lunch at noon", "a prize lunch", None]})
    words = Vocabulary("body", Analyser(language="english"), ("lunch", "prize"), ("lunch", "prize"), (1.5, 2.5))
    rules = [Rule((Literal(Threshold(2, 0.0)), Literal(Threshold(1, 0.0), False)), Leaf(1)), Rule((), Leaf(0))]
    return counted(Graph.from_list(rules), Schema.infer(X, vocabularies=[words]), ["ham", "spam"]), X


SPELLINGS = [
    *("win", "Wins", "WINNING", "prize", "prizes", "not", "good", "Good", "very", "don't", "DON’T", "don", "the", "if"),
    *("cat", "cat's", "in", "1,999.5", "5", "x2", "naïve", "NAÏVE", "ｗｉｎ", "ﬁne", "fine", "ΟΔΟΣ", "οδος", "年齢"),
]
GAPS = [*" " * 8, "-", "-", "--", " - ", ", ", ",", ".", "! ", "\n", "'", "_", "\N{NO-BREAK SPACE}", "…", '"', "%"]
PHRASES = ["not good", "very good", "not very good", "the prize", "good good"]


def documents(rng, count):
    """Short texts whose words recur in many spellings, and end in an empty and a missing one."""
    spellings = [*SPELLINGS, *PHRASES, "not-good", "NOT\ngood"]
    sizes = rng.integers(1, 12, count)
    texts = ["".join(map(str.__add__, rng.choice(spellings, size), rng.choice(GAPS, size))) for size in sizes]
    return [*texts, "", None]


def vocabulary_of(texts, kind):
    if kind == "presence":
        words = TextColumn(texts, TextFeatureSpec(Analyser(), False, False, 1)).fit_vocabulary(np.arange(len(texts)))
        return Vocabulary.of_presence(texts.name, [*words.terms, *PHRASES])
    analyser = {
        "stems": Analyser(language="english"),
        "ngrams": Analyser("characters"),
        "numbers": Analyser(numbers="replace"),
    }.get(kind, Analyser())
    spec = TextFeatureSpec(analyser, kind != "counts", kind == "rare", 8 if kind == "rare" else 1)
    return TextColumn(texts, spec).fit_vocabulary(np.arange(len(texts)))


@st.composite
def random_word_rules(draw, kinds):
    """Word lists, a list or a weighted sum over one or two raw text columns and a number, with new rows for them."""
    rng = np.random.default_rng(draw(st.integers(0, 9999)))
    kind = draw(st.sampled_from(kinds))
    columns = draw(st.sampled_from([["text"], ["subject", "the body"]]))
    X = pd.DataFrame({"size": rng.integers(9, size=42)} | {name: documents(rng, 40) for name in columns})
    schema, matrix = Schema.infer(X[:20], vocabularies=[vocabulary_of(X[name][:20], kind) for name in columns])
    values = matrix.toarray()

    def words(count):
        found = rng.choice(np.arange(1, len(schema)), min(count, len(schema) - 1), replace=False).tolist()
        return [len(schema) - 1, *found] if kind == "rare" else found

    def present(count):
        return tuple(Literal(Threshold(word, 0.0)) for word in words(count))

    def lines():
        listed = [ScoreLine(literal, float(rng.integers(-2, 6))) for literal in present(rng.integers(1, 25))]
        others = [ScoreLine(Literal(above(schema, 0, 4.0)), 2.0), ScoreLine(words(1)[0], 0.37)]
        return tuple(listed + others[: rng.integers(3)])

    def condition():
        word = words(1)[0]
        # A threshold lies on a row's value, so that one different rounding changes the answer.
        on_a_row = Threshold(word, float(rng.choice([values[:, word].max(), values[:, word].max() / 2])))
        inputs = tuple(words(20))
        total = WeightedSum(Sum(inputs, tuple(rng.normal(size=len(inputs)).round(2).tolist())), 0.12345)
        choices = [MofN(1, present(15)), MofN(2, present(20)), on_a_row, on_a_row, total, present(1)[0].condition]
        return Literal(choices[rng.integers(len(choices))], rng.random() < 0.8)

    labels = draw(st.sampled_from(LABELS))
    if draw(st.booleans()):
        totals = [ClassScore(label, float(rng.integers(-1, 2)), lines()) for label in range(len(labels))]
        graph = Graph.from_score(Score(tuple(totals)))
    else:
        rules = [Rule((condition(), condition())[: 1 + index % 2], Leaf(index % len(labels))) for index in range(1, 5)]
        graph = Graph.from_list([*rules, Rule((), Leaf(0))])
    return counted(graph, (schema, matrix), labels), X


@pytest.fixture(scope="session", params=[{}, {"drop_first": True}, {"dummy_na": True, "dtype": int}], ids=str)
def dummies(request):
    """Rules over `get_dummies` columns, with every way to set those columns, and a row with a missing cell."""
    jobs = pd.DataFrame({"job": ["clerk", "nurse", "pilot", None if "dummy_na" in request.param else "cook"] * 5})
    training = pd.get_dummies(jobs, **request.param)
    schema, matrix = Schema.infer(training)
    nurse, pilot = (schema[0].categories.index(job) for job in ("nurse", "pilot"))
    others = tuple(code for code in range(len(schema[0].categories)) if code not in (nurse, pilot))
    tests = [InSet(0, (nurse,)), InSet(0, (pilot,)), InSet(0, others), InSet(0, (), missing=True)]
    listed = [Rule((Literal(test),), Leaf(index)) for index, test in enumerate(tests)]
    rows = [*product([False, True], repeat=training.shape[1]), [None, *[True] * (training.shape[1] - 1)]]
    X = pd.DataFrame(rows, columns=training.columns, dtype=object)
    if "dtype" in request.param:
        X = X.astype(float)
    return counted(Graph.from_list([*listed, Rule((), Leaf(4))]), (schema, matrix), "abcde"), X
