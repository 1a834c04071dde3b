import copy

import numpy as np
import pandas as pd
import pytest
import torch
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from scipy import sparse, special
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, PolynomialFeatures, QuantileTransformer, StandardScaler
from sklearn.svm import LinearSVC
from torch import nn

import rulelens
from rulelens.networks.activations import ACTIVATIONS
from rulelens.networks.base import Access
from rulelens.networks.mlp import MLP, Layer
from rulelens.networks.problem import Problem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(3, 2, (120, 4))
Y = RNG.choice(["p", "q", "r"], 120)
TABLE = pd.DataFrame(
    {
        "size": np.where(X[:, 0] > 5, np.nan, X[:, 1] * 1000),
        "job": RNG.choice(np.array(["a", "b", None]), 120),
        "floor": RNG.choice([10, 20, 40], 120),
        "unused": X[:, 2],
    }
)


def mlp(activation="relu"):
    return MLPClassifier((5, 4), activation, max_iter=5, random_state=0)


def encoder():
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    return make_column_transformer((numbers, ["size"]), (OneHotEncoder(drop="first"), ["job", "floor"]))


def folded(problem):
    return special.softmax(problem.network.mlp.logits(problem.network.design.expand(problem.rows)), axis=1)


@pytest.mark.parametrize(
    ("model", "rows", "labels"),
    [
        (mlp("tanh"), X, Y == "p"),
        (make_pipeline(StandardScaler(), PCA(3), mlp("logistic")), X, Y),
        (make_pipeline(encoder(), mlp()), TABLE, Y),
        (make_resampling_pipeline(encoder(), SMOTE(random_state=0), mlp()), TABLE, Y),
        (make_pipeline(encoder(), LogisticRegression()), TABLE, Y == "p"),
        (make_pipeline(OneHotEncoder(), mlp()), Y[:, None].repeat(2, axis=1), Y),
        (make_pipeline(MaxAbsScaler(), mlp()), sparse.csr_matrix(X * (X > 3)), Y),
    ],
)
def test_preprocessing_folds_into_layers_over_original_units(model, rows, labels):
    problem = Problem.of(model.fit(rows, labels), rows)
    assert problem.probabilities == pytest.approx(model.predict_proba(rows))
    assert folded(problem) == pytest.approx(model.predict_proba(rows))
    assert problem.classes.tolist() == model.classes_.tolist()


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (QuantileTransformer(n_quantiles=20), "QuantileTransformer.*not linear"),
        (PolynomialFeatures(interaction_only=True), "miss its own"),
    ],
)
def test_preprocessing_that_does_not_fold_is_never_misread(step, cause):
    model = make_pipeline(step, mlp()).fit(X, Y)
    with pytest.raises(rulelens.NotApplicableError, match=cause):
        rulelens.extract(model, X, "deepred")
    assert (Problem.of(model, X).network.for_queries().probabilities(X) == model.predict_proba(X)).all()


def test_numbers_that_a_pipeline_encodes_are_categories_and_columns_match_by_name():
    model = make_pipeline(encoder(), mlp()).fit(TABLE, Y)
    problem = Problem.of(model, TABLE[TABLE.columns[::-1]].assign(label=Y))
    assert problem.schema.names == list(TABLE.columns)
    assert problem.schema[2].categories == (10, 20, 40)
    assert problem.probabilities == pytest.approx(model.predict_proba(TABLE))


def test_a_missing_column_is_named_beside_those_that_the_data_has():
    model = make_pipeline(encoder(), mlp()).fit(TABLE, Y)
    with pytest.raises(rulelens.InputError, match=r"lacks the model's column 'job': .* has 4 \('size', 'work', "):
        Problem.of(model, TABLE.rename(columns={"job": "work"}))


@pytest.mark.parametrize("model", [LinearSVC(), FixedThresholdClassifier(LogisticRegression(), threshold=0.3)])
def test_labels_are_those_of_predict(model):
    problem = Problem.of(model.fit(X, Y == "p"), X)
    assert (problem.classes[problem.labels] == model.predict(X)).all()


class Custom(nn.Module):
    def __init__(self, skip=False):
        super().__init__()
        self.first, self.last, self.skip = nn.Linear(4, 4), nn.Linear(4, 3), skip
        self.register_buffer("mean", torch.full((4,), 3.0))

    def forward(self, x):
        x = (x.view(x.size(0), -1) - self.mean) / 2
        hidden = nn.functional.dropout(torch.tanh(self.first(x)), 0.5, self.training)
        return nn.functional.log_softmax(self.last(hidden + x if self.skip else hidden), dim=1)


def stack(*end, outputs=3):
    torch.manual_seed(0)
    body = nn.Linear(4, 6), nn.BatchNorm1d(6), nn.GELU(), nn.Dropout(), nn.BatchNorm1d(6), nn.Linear(6, outputs)
    module = nn.Sequential(*body, *end)
    module(torch.tensor(X, dtype=torch.float32))  # Moves the running statistics.
    return module


def small_logit():
    module = nn.Linear(4, 1)
    nn.init.constant_(module.weight, 0.001), nn.init.constant_(module.bias, 0.3)
    return module


def two_columns(second):
    return np.hstack([1 - second, second])


@pytest.mark.parametrize(
    ("module", "to_shares"),
    [
        (stack(), lambda out: special.softmax(out, axis=1)),
        (stack(nn.Softmax(1)), lambda out: out),
        (stack(nn.Sigmoid(), outputs=1), two_columns),
        (stack(outputs=1), lambda out: two_columns(special.expit(out))),
        (small_logit(), lambda out: two_columns(special.expit(out))),
        (Custom(), np.exp),
    ],
)
def test_torch_modules_are_read_in_evaluation_mode_and_left_as_found(module, to_shares):
    before = copy.deepcopy(module)
    expected = to_shares(copy.deepcopy(module).eval()(torch.tensor(X, dtype=torch.float32)).detach().numpy())
    is_one_logit = getattr([*module.modules()][-1], "out_features", 0) == 1
    problem = Problem.of(module, X, output="logits" if is_one_logit else None)
    assert problem.probabilities == pytest.approx(expected, abs=1e-6)
    assert folded(problem) == pytest.approx(expected, abs=1e-5)
    assert all(part.training and not part._forward_hooks for part in module.modules())
    assert all(torch.equal(value, before.state_dict()[name]) for name, value in module.state_dict().items())


def numeric_gradient(logits, direction):
    steps = np.eye(4) * 1e-3
    return np.stack([((logits(X + step) - logits(X - step)) * direction).sum(axis=1) / 2e-3 for step in steps], axis=1)


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (Custom(skip=True), "skip connection"),
        (nn.Sequential(nn.Unflatten(1, (1, 4)), nn.Conv1d(1, 1, 2), nn.Flatten()), "Conv1d"),
    ],
)
def test_other_torch_modules_give_gradients_but_no_layers(module, cause):
    network = Problem.of(module.double(), X).network
    assert cause in network.lacks(Access.LAYERS)
    assert network.lacks(Access.GRADIENTS) is None
    direction = RNG.normal(size=(120, 3))
    assert network.gradient(X, direction) == pytest.approx(numeric_gradient(network.logits, direction), abs=1e-4)
    assert all(parameter.grad is None for parameter in module.parameters())


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradients_of_plain_layers(activation):
    rng = np.random.default_rng(1)
    layers = MLP(
        [Layer(rng.normal(size=(4, 5)), rng.normal(size=5), activation), Layer(rng.normal(size=(5, 3)), np.zeros(3))]
    )
    direction = rng.normal(size=(120, 3))
    assert (
        np.isclose(layers.gradient(X, direction), numeric_gradient(layers.logits, direction), atol=1e-4).mean() > 0.99
    )


def test_a_function_gets_rows_of_the_users_own_types():
    table = TABLE.astype({"job": "category", "floor": "int16", "unused": "float32"})

    def model(rows):
        assert rows.dtypes.equals(table.dtypes)
        return np.where(rows["unused"] + rows["floor"] / 10 > 5, "high", "low")

    assert rulelens.extract(model, table, "ann_dt").classes_.tolist() == ["high", "low"]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (mlp(), "not fitted"),
        (LinearRegression().fit(X, X[:, 0]).predict, "output='number' with the threshold="),
        (mlp().fit(X[:, :3], Y), "takes 3 columns, but the data has 4"),
        (mlp().fit(X[:, :1], Y), "takes 1 column, but the data has 4"),
        (nn.Linear(7, 2), "fails on data of 120 rows and 4 columns"),
        (lambda rows: np.full((len(rows), 2), np.nan), "model returned NaN"),
        (lambda rows: np.full((len(rows), 2), -np.inf), "model returned NaN"),
        (lambda rows: np.ones((3, 2)), r"model returned the shape \(3, 2\)"),
        (42, "not int"),
    ],
)
def test_a_bad_model_is_named(model, cause):
    with pytest.raises(rulelens.InputError, match=cause):
        rulelens.extract(model, X, "cart")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", ["distill", "ann_dt", "hypinv", "deepred"])
def test_a_module_on_a_gpu_stays_there(method):
    module = stack().cuda()
    rules = rulelens.extract(module, X, method, max_rules=16)
    assert rulelens.evaluate(rules, module, X).fidelity > 0.8
    assert next(module.parameters()).is_cuda


def test_a_function_is_asked_about_each_row_once():
    asked = []
    rulelens.extract(lambda rows: asked.append(len(rows)) or special.softmax(rows, axis=1), X, "cart")
    assert asked == [len(X)]
