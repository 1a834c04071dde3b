import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.neural_network import MLPClassifier

from rulelens import InputError, extract
from rulelens._core.deadline import Deadline
from rulelens.extractors.hypinv import HypInv, points
from rulelens.extractors.hypinv.evolution import EvolvedBoundary
from rulelens.extractors.hypinv.inputs import StandardisedInputs
from rulelens.extractors.hypinv.inversion import InvertedBoundary
from rulelens.induction.teacher import Teacher
from rulelens.networks.base import MLPNetwork
from rulelens.networks.mlp import MLP, Layer
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import WeightedSum
from rulelens.schema import Schema

SEARCHES = ["modified_error", "sliding", "evolutionary"]
NEXT_POINTS = ["misclassified", "farthest", "worst_leaf"]


def problem_of(X, *layers):
    schema, rows = Schema.infer(X)
    return Problem(MLPNetwork(schema, np.arange(len(layers[-1].bias)), MLP(layers)), rows)


def linear(X, weights, offset):
    return problem_of(X, Layer(np.c_[np.zeros(len(weights)), weights], np.array([0.0, -offset])))


def curved(units=1.0, activation="tanh", gain=1.0, count=600):
    rng = np.random.default_rng(1)
    first = rng.normal(size=(4, 8)) * gain
    second = rng.normal(size=(8, 3))
    X = rng.normal(size=(count, 4))
    return problem_of(X * units, Layer((first.T / units).T, np.zeros(8), activation), Layer(3 * second, np.zeros(3)))


def fidelity(extractor, problem):
    return (extractor.rules_.decide(problem.rows) == problem.labels).mean()


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("next_point", NEXT_POINTS)
def test_a_linear_network_gives_its_own_hyperplane(search, next_point):
    X = np.random.default_rng(0).normal(size=(500, 4)) * [1, 100, 0.01, 1] + [0, 500, 0, 0]
    problem = linear(X, [4, -0.02, 120, 0], -9)
    (test,) = HypInv(search=search, next_point=next_point, max_planes=20).fit_problem(problem).rules_.graph.conditions
    assert test.sum.inputs == (0, 1, 2)
    tolerance = 5e-3 if search == "evolutionary" else 1e-12
    assert test.sum.weights == pytest.approx((1, -0.005, 30), rel=tolerance)
    assert test.value == pytest.approx(-2.25, abs=0.01)


@pytest.mark.parametrize("mu", [0.01, None])
def test_the_gradient_searches_reach_the_closest_point_of_a_corner(mu):
    # Class 1 is the square where |x| + |y| < 1, seen from beyond a side and from beyond a corner.
    X = np.array([[1.5, 1.0], [3.0, 0.3], [0.1, 0.1]])
    X = np.r_[X, -X, X[:, ::-1], -X[:, ::-1]]
    sides = Layer(np.array([[1.0, -1, 0, 0], [0, 0, 1, -1]]), np.zeros(4), "relu")
    problem = problem_of(X, sides, Layer(np.c_[np.zeros(4), np.full(4, -20.0)], np.array([0.0, 20.0])))
    inputs = StandardisedInputs(problem)
    normals, offsets = InvertedBoundary(inputs, np.random.default_rng(0), mu).closest_planes(X[:2], problem.labels[:2])
    assert X[:2] + normals * inputs.deviation == pytest.approx(np.array([[0.75, 0.25], [1, 0]]), abs=0.08)
    assert offsets == pytest.approx((normals * (inputs.standardise(X[:2]) + normals)).sum(axis=1))


@pytest.mark.parametrize("mu", [0.01, None])
@pytest.mark.parametrize(("activation", "gain"), [("relu", 1), ("tanh", 1), ("tanh", 30)])
def test_every_search_ends_on_the_boundary_of_its_own_class(mu, activation, gain):
    problem = curved(activation=activation, gain=gain, count=100)
    inputs = StandardisedInputs(problem)
    steps, _ = InvertedBoundary(inputs, np.random.default_rng(0), mu).closest_planes(problem.rows, problem.labels)
    before, after = (
        problem.network.labels(problem.rows + share * steps * inputs.deviation) for share in (0.998, 1.002)
    )
    assert (before == problem.labels).all()
    assert (after != problem.labels).all()


def test_the_evolved_cover_measures_the_distance_to_a_circle():
    X = np.random.default_rng(0).normal(size=(500, 2))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    problem = Problem.of(lambda rows: np.hypot(*rows.T) > 1, X)
    cover = EvolvedBoundary(StandardisedInputs(problem), Teacher(problem), np.random.default_rng(0), Deadline())
    assert cover.distance(X, problem.labels) == pytest.approx(np.abs(np.hypot(*X.T) - 1), abs=0.03)


@pytest.mark.parametrize("search", SEARCHES)
def test_a_few_planes_beat_axis_parallel_tests_on_three_classes(search):
    problem = curved(count=2000)
    train = problem.take(np.arange(1000))
    test = problem.take(np.arange(1000, 2000))
    ours = fidelity(HypInv(search=search, max_rules=8, max_planes=30).fit_problem(train), test)
    cart = extract(train.network, train.rows, "cart", max_rules=8)
    assert ours > (cart.decide(test.rows) == test.labels).mean() + 0.04


@pytest.mark.parametrize("search", SEARCHES)
def test_units_do_not_change_the_rules(search):
    units = np.array([1e-6, 1, 1e3, 1e9])
    plain, scaled = (HypInv(search=search, max_planes=6, max_rules=8).fit_problem(curved(u)) for u in (1.0, units))
    assert (plain.rules_.decide(curved().rows) == scaled.rules_.decide(curved(units).rows)).all()


def test_planes_stop_at_their_limit_or_at_the_target():
    problem = curved()
    limited = HypInv(max_planes=3, shift_planes=False).fit_problem(problem)
    assert limited.details_["planes"] == 3
    assert len({test.sum for test in limited.rules_.graph.conditions}) <= 3
    assert limited.rules_.size.rule_count <= 8
    content = HypInv(target_fidelity=0.9).fit_problem(problem)
    assert fidelity(content, problem) >= 0.9
    assert content.details_["planes"] < 10


@pytest.mark.parametrize(("count", "width"), [(100, 3), (1000, 10), (8000, 30)])
def test_rounded_weights_cost_a_linear_network_no_further_test(count, width):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=width)
    extractor = HypInv(reduction_cost=None).fit_problem(linear(rng.normal(size=(count, width)), weights, 0.3))
    (test,) = extractor.rules_.graph.conditions
    assert test.sum.weights == pytest.approx(weights / weights[test.sum.weights.index(1)], rel=0.006)


def test_weights_print_with_three_digits():
    problem = curved(np.array([1e-7, 3, 1e3, 1e9]))
    for test in HypInv(max_planes=20).fit_problem(problem).rules_.graph.conditions:
        assert all(weight == float(f"{weight:.3g}") for weight in test.sum.weights)


def test_the_worst_leaf_does_not_offer_the_same_row_for_ever():
    assert HypInv(next_point="worst_leaf", max_rules=2, max_planes=12).fit_problem(curved()).details_["planes"] == 12


def test_attribute_reduction_drops_what_costs_little():
    problem = linear(np.random.default_rng(0).normal(size=(1000, 12)), [3, 2, *[0.004] * 10], 0)
    assert HypInv(reduction_cost=None).fit_problem(problem).rules_.size.index_count == 12
    reduced = HypInv(reduction_cost=0.01).fit_problem(problem)
    assert reduced.rules_.graph.features == [0, 1]
    assert fidelity(reduced, problem) >= 0.99


def test_a_plane_of_one_term_is_a_plain_test():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(300), "smoker": rng.choice(["no", "yes"], 300, p=[0.8, 0.2])})
    rules = HypInv(max_terms=1).fit_problem(linear(X, [0.1, -2, 2], 0)).rules_
    assert "IF smoker = yes THEN 1" in " ".join(rules.to_text().split())
    assert not any(isinstance(test, WeightedSum) for test in rules.graph.conditions)


def test_a_large_problem_is_fitted_on_a_sample(monkeypatch):
    monkeypatch.setattr(points, "_MAX_ROWS", 200)
    problem = linear(np.random.default_rng(0).normal(size=(1000, 2)), [1, 1], 0)
    extractor = HypInv().fit_problem(problem)
    assert fidelity(extractor, problem) > 0.99
    assert extractor.rules_.support.counts.sum() == 1000


def test_refusals_name_the_search_that_fits():
    def model(rows):
        return special.softmax(rows[:, :2], axis=1)

    X = np.random.default_rng(0).random((20, 1001))
    with pytest.raises(InputError, match=r"needs the model's gradients.*trepan.*search='evolutionary'"):
        extract(model, X[:, :3], "hypinv")
    with pytest.raises(InputError, match="at most 1,000 inputs, and the data has 1,001"):
        extract(model, X, "hypinv", search="evolutionary")


def test_gradients_serve_where_layers_cannot_be_read():
    torch = pytest.importorskip("torch")

    class Skip(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = torch.nn.Linear(2, 2, bias=False)
            self.inner.weight.data = torch.tensor([[1.0, 0.0], [0.0, 0.0]])

        def forward(self, x):
            return x + self.inner(x)

    X = np.random.default_rng(0).normal(size=(200, 2)).astype(np.float32)
    (test,) = extract(Skip(), X, "hypinv").graph.conditions
    assert (test.sum.weights, test.value) == ((1.0, -0.5), 0.0)


def test_every_rule_decides_some_real_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 3))
    model = MLPClassifier([8], solver="lbfgs", random_state=0).fit(X, rng.integers(3, size=20))
    rules = extract(model, X, "hypinv", samples_per_row=20, max_planes=6)
    assert (rules.to_frame()["coverage"] > 0).all()
    assert (rules.predict(X) == model.predict(X)).mean() > 0.8
