import copy

import numpy as np
import pandas as pd
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper, save
from scipy import special
from torch import nn

import rulelens
from rulelens import InputError
from rulelens.networks.base import Access
from rulelens.networks.problem import Problem

RNG = np.random.default_rng(0)
NUMBERS = RNG.normal(size=(150, 2)).astype(np.float32)
CODES = np.column_stack([RNG.integers(0, 3, 150), RNG.integers(0, 4, 150)])
TENSORS = torch.tensor(NUMBERS), torch.tensor(CODES)
JOBS = ["pilot", "cook", "nurse"]
TABLES = (
    pd.DataFrame(NUMBERS, columns=["debt", "age"]),
    pd.DataFrame({"job": pd.Categorical.from_codes(CODES[:, 0], JOBS), "floor": CODES[:, 1]}),
)


class Tabular(nn.Module):
    """Gives the second class to code 0 of the first column, and to large first numbers."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embedding = nn.Embedding(7, 2)
        self.head = nn.Sequential(nn.Linear(6, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Dropout(), nn.Linear(4, 2))
        with torch.no_grad():
            self.embedding.weight[:3, 0] = torch.tensor([50.0, 0.0, 0.0])
            self.head[0].weight[0] = torch.tensor([10.0, 0, 1, 0, 0, 0])
            self.head[4].weight[:, 0] = torch.tensor([-1.0, 1.0])
            self.head[4].bias[0] = 10.0

    def forward(self, x_num, x_cat):
        embedded = self.embedding(x_cat + torch.tensor([0, 3])).flatten(1)
        return self.head(torch.cat([x_num, embedded], dim=1))


class TakesBatch(Tabular):
    def forward(self, batch, temperature=1.0):
        logits = super().forward(*(batch[key] for key in (("num", "cat") if isinstance(batch, dict) else (0, 1))))
        return {"hidden": logits.repeat(1, 3), "logits": logits / temperature}


class TakesMatrix(Tabular):
    def forward(self, x):
        return super().forward(x[:, :2], x[:, 2:].long()).squeeze()


EXPECTED = Tabular().eval()(*TENSORS).softmax(1).detach().numpy()


def from_layers(problem):
    network = problem.network
    return special.softmax(network.mlp.logits(network.design.expand(problem.rows)), axis=1)


@pytest.mark.parametrize(
    ("module", "X", "names"),
    [
        (Tabular(), TENSORS, "x_num[0] x_num[1] x_cat[0] x_cat[1]"),
        (Tabular(), {"x_num": NUMBERS, "x_cat": CODES.astype(np.int8)}, "x_num[0] x_num[1] x_cat[0] x_cat[1]"),
        (Tabular(), list(TABLES), "debt age job floor"),
        (TakesBatch(), {"num": NUMBERS, "cat": CODES}, "num[0] num[1] cat[0] cat[1]"),
        (TakesBatch(), TENSORS, "x0[0] x0[1] x1[0] x1[1]"),
        (TakesMatrix(), np.hstack([NUMBERS, CODES]), "x0 x1 x2 x3"),
        (TakesMatrix(), pd.concat(TABLES, axis=1), "debt age job floor"),
    ],
)
def test_embedded_columns_are_categories_and_fold_into_the_layers(module, X, names):
    before = copy.deepcopy(module.state_dict())
    problem = Problem.of(module, X)
    assert problem.schema.names == names.split()
    assert problem.schema.is_category.tolist() == [False, False, True, True]
    assert problem.probabilities == pytest.approx(EXPECTED, abs=1e-5)
    assert problem.network.probabilities(problem.rows[:1]) == pytest.approx(EXPECTED[:1], abs=1e-5)
    assert from_layers(problem) == pytest.approx(EXPECTED, abs=1e-3)
    assert all(part.training for part in module.modules())
    assert all(torch.equal(value, before[name]) for name, value in module.state_dict().items())
    assert all(parameter.grad is None for parameter in module.parameters())


def test_every_entry_point_takes_the_same_inputs(tmp_path):
    module = Tabular()
    rules = rulelens.extract(module, TABLES, "cart")
    assert "job = pilot" in rules.to_text()
    rules.save(tmp_path / "rules.json")
    assert rulelens.load(tmp_path / "rules.json").predict(TABLES).tolist() == EXPECTED.argmax(axis=1).tolist()
    assert rulelens.evaluate(rules, module, TABLES).fidelity == 1
    assert rulelens.audit(rules, module, TABLES).evaluation.fidelity == 1
    assert rulelens.select(module, TABLES, methods=["cart"]).rules.schema.names == rules.schema.names

    row = int(np.flatnonzero((CODES[:, 0] != 0) & (NUMBERS[:, 0] < 0))[0])
    found = rulelens.counterfactual(rules, tuple(table[row : row + 1] for table in TABLES), module, fixed=["debt"])
    assert (found.change, found.confirmed) == ({"job": (JOBS[CODES[row, 0]], "pilot")}, True)
    assert found.row[1]["job"].cat.codes.tolist() == [0]


def test_given_names_find_the_inputs_again_in_any_order():
    X = {"x_num": NUMBERS, "x_cat": CODES}
    rules = rulelens.extract(Tabular(), X, "cart", feature_names={"x_cat": ["job", "floor"]})
    assert rules.schema.names == ["x_num[0]", "x_num[1]", "job", "floor"]
    assert rules.predict(dict(reversed(X.items()))).tolist() == EXPECTED.argmax(axis=1).tolist()
    rules = rulelens.extract(Tabular(), TENSORS, "cart", feature_names=(["debt", "age"], ["job", "floor"]))
    assert rules.predict(TENSORS).tolist() == EXPECTED.argmax(axis=1).tolist()


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_an_exported_program_gives_its_layers_for_any_number_of_rows(is_dynamic):
    rows = torch.export.Dim("rows")
    shapes = ({0: rows}, {0: rows}) if is_dynamic else None
    program = torch.export.export(Tabular().eval(), tuple(part[:40] for part in TENSORS), dynamic_shapes=shapes)
    for model in program, program.module():
        problem = Problem.of(model, TENSORS)
        assert problem.schema.is_category.tolist() == [False, False, True, True]
        assert problem.probabilities == pytest.approx(EXPECTED, abs=1e-5)
        assert from_layers(problem) == pytest.approx(EXPECTED, abs=1e-3)


def test_a_program_exported_in_training_mode_is_refused():
    program = torch.export.export(nn.Sequential(nn.Dropout(), nn.Linear(2, 2)), TENSORS[:1])
    with pytest.raises(InputError, match=r"training mode.*model\.eval\(\)"):
        Problem.of(program, NUMBERS)


class Sequences(nn.Module):
    def __init__(self):
        super().__init__()
        self.last = nn.Linear(2, 2)

    def forward(self, steps, padding, visits):
        kept = steps.masked_fill(padding[..., None], 0)
        return self.last(kept.sum(1) * (visits + 1)[:, None]), kept


def test_masks_stay_masks_and_counts_stay_numbers():
    module = Sequences()
    X = torch.tensor(RNG.normal(size=(150, 3, 2))).float(), torch.tensor(RNG.random((150, 3)) < 0.3), TENSORS[1][:, 1]
    problem = Problem.of(module, X)
    assert problem.schema.names[1::4] == ["steps[0,1]", "steps[2,1]", "visits"]
    assert problem.schema[9].kind == "integer"
    assert problem.probabilities == pytest.approx(module(*X)[0].softmax(1).detach().numpy(), abs=1e-5)


class Residual(nn.Linear):
    def forward(self, x):
        logits = super().forward(x.flatten(1))
        return logits + logits.tanh()


@pytest.mark.parametrize("module", [nn.Linear(5, 2).double(), Residual(5, 2).double()])
def test_flags_and_dummies_have_gradients(module):
    table = pd.DataFrame({"debt": NUMBERS[:, 0], "paid": NUMBERS[:, 1] > 0, "job": TABLES[1]["job"]})
    X = pd.get_dummies(table)
    problem = Problem.of(module, X, output="logits", threshold=0.3)
    network = problem.network
    assert network.lacks(Access.GRADIENTS) is None
    inputs = network.design.expand(problem.rows)
    second = module(torch.tensor(X.to_numpy(float))).softmax(1)[:, 1].detach().numpy()
    assert network.logits(inputs).argmax(axis=1).tolist() == (second >= 0.3).tolist()
    direction = RNG.normal(size=(150, 2))
    steps = np.eye(inputs.shape[1]) * 1e-4
    slopes = [((network.logits(inputs + s) - network.logits(inputs - s)) * direction).sum(axis=1) / 2e-4 for s in steps]
    assert network.gradient(inputs, direction) == pytest.approx(np.transpose(slopes), abs=1e-5)


def test_rows_of_more_dimensions_keep_their_shape():
    images = RNG.normal(size=(150, 1, 2, 3))
    module = nn.Sequential(nn.Conv2d(1, 1, 2), nn.Flatten(), nn.Linear(2, 2)).double()
    expected = module(torch.tensor(images)).softmax(1).detach().numpy()
    assert from_layers(Problem.of(module, images)) == pytest.approx(expected)
    rules = rulelens.extract(lambda rows: rows[:, 0, 1, 2] > 0, images, "cart")
    assert [rules.schema.names[index] for index in rules.graph.features] == ["x[0,1,2]"]
    assert rules.predict(images).tolist() == (images[:, 0, 1, 2] > 0).tolist()


def test_a_function_gets_its_inputs_as_the_user_gave_them():
    module = Tabular().eval()
    problem = Problem.of(lambda numbers, codes: module(numbers, codes).softmax(1), TENSORS)
    assert problem.schema.is_category.tolist() == [False, False, True, True]
    assert problem.network.probabilities(problem.rows[::-1]) == pytest.approx(EXPECTED[::-1], abs=1e-5)


def saved_onnx(folder, nodes, inputs, table):
    outputs = [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [None, 2])]
    graph = helper.make_graph(nodes, "model", inputs, outputs, [numpy_helper.from_array(table, "table")])
    save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), folder / "model.onnx")
    return folder / "model.onnx"


def test_an_onnx_model_takes_wide_inputs_by_place_or_name(tmp_path):
    nodes = [
        helper.make_node("Gather", ["table", "codes"], ["embedded"]),
        helper.make_node("Mul", ["numbers", "embedded"], ["logits"]),
    ]
    inputs = [
        helper.make_tensor_value_info("numbers", TensorProto.FLOAT, [None, 2]),
        helper.make_tensor_value_info("codes", TensorProto.INT64, [None, 2]),
    ]
    table = np.array([1, -2, 3, -4], np.float32)
    path = saved_onnx(tmp_path, nodes, inputs, table)
    for X in TENSORS, TABLES, {"codes": CODES, "numbers": NUMBERS}:
        problem = Problem.of(path, X, output="logits")
        assert problem.labels.tolist() == (NUMBERS * table[CODES]).argmax(axis=1).tolist()

    # A data file gives one table, whose columns fill the inputs in turn.
    from_file = TABLES[0].assign(job=CODES[:, 0], floor=CODES[:, 1])
    problem = Problem.of(path, from_file, output="logits")
    assert problem.labels.tolist() == (NUMBERS * table[CODES]).argmax(axis=1).tolist()
    assert problem.schema.is_category.tolist() == [False, False, True, True]
    assert problem.network.assumes_column_order
    with pytest.raises(InputError, match=r"4 columns \(2 for 'numbers', then 2 for 'codes'\), but the data has 2"):
        Problem.of(path, TABLES[0])
    with pytest.raises(InputError, match="inputs 'numbers', 'codes', but X has 'a', 'b'"):
        Problem.of(path, {"a": NUMBERS, "b": CODES})


@pytest.mark.parametrize(
    ("module", "X", "cause"),
    [
        (Tabular(), (NUMBERS, CODES[:9]), r"shapes are x0 \(150, 2\), x1 \(9, 2\)"),
        (Tabular(), [NUMBERS, CODES], r"np\.stack\(X\).*tuple\(X\)"),
        (Tabular(), NUMBERS, "missing 1 required positional argument: 'x_cat'"),
        (Tabular(), (NUMBERS, CODES + 9), "index out of range"),
        (Tabular(), (TABLES[0], TABLES[1].astype({"job": str})), r"'job' holds strings.*pd\.Categorical"),
        (Tabular(), (TABLES[0], TABLES[1].assign(job=TABLES[1]["job"].shift())), "a value is missing"),
        (nn.Linear(3, 2), TABLES[0].assign(id=[f"n{row}" for row in range(150)]), "'id' holds strings"),
        (nn.Linear(4, 2), pd.concat(TABLES, axis=1), "'job' holds categories, but .* no embedding"),
    ],
)
def test_bad_inputs_are_named(module, X, cause):
    with pytest.raises(InputError, match=cause):
        Problem.of(module, X)


def test_an_onnx_model_gets_its_dummy_columns(tmp_path):
    X = pd.get_dummies(pd.concat(TABLES, axis=1), drop_first=True)
    weights = RNG.normal(size=(5, 2)).astype(np.float32)
    rows = helper.make_tensor_value_info("rows", TensorProto.FLOAT, [None, 5])
    path = saved_onnx(tmp_path, [helper.make_node("MatMul", ["rows", "table"], ["logits"])], [rows], weights)
    problem = Problem.of(path, X)
    assert problem.schema.names == ["debt", "age", "floor", "job"]
    assert from_layers(problem) == pytest.approx(special.softmax(X.to_numpy(float) @ weights, axis=1), abs=1e-4)


class ChangesItsInput(nn.Linear):
    def forward(self, rows):
        return super().forward(rows.mul_(2))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("drop_first", [None, False, True])
def test_queries_over_several_calls_get_the_modules_own_answers(dtype, drop_first):
    table = pd.DataFrame({"job": TABLES[1]["job"].where(NUMBERS[:, 1] < 1), "debt": NUMBERS[:, 0]})
    X = table[["debt"]] if drop_first is None else pd.get_dummies(table, dummy_na=True, drop_first=drop_first)
    # The dummies of one category need not be neighbours.
    X = X.iloc[:, np.roll(np.arange(X.shape[1]), 2)]
    module = ChangesItsInput(X.shape[1], 3, dtype=dtype)
    own = module(torch.tensor(X.to_numpy(float), dtype=dtype)).softmax(1).detach().numpy()
    problem = Problem.of(module, X)
    # The last call has a single row.
    asked = np.arange(2 * 4096 + 1) % len(X)
    queries = problem.rows[asked]
    np.testing.assert_allclose(problem.network.probabilities(queries), own[asked], atol=1e-6)
    np.testing.assert_array_equal(queries, problem.rows[asked])
    assert module.training


def test_a_pt2_file_opens_only_if_it_is_trusted(tmp_path):
    module = Tabular().eval()
    torch.export.save(torch.export.export(module, TENSORS), path := tmp_path / "model.pt2")
    with pytest.raises(InputError, match=r"can run code.*trust_pickle=True.*torch\.export\.load"):
        Problem.of(path, TENSORS)
    assert Problem.of(path, TENSORS, trust_pickle=True).labels.tolist() == module(*TENSORS).argmax(1).tolist()


@pytest.mark.parametrize(
    ("X", "given"),
    [(TENSORS[0], "150 rows and 2 columns"), ({"a": TENSORS[0], "b": TENSORS[1]}, r"a \(150, 2\), b \(150, 2\)")],
)
def test_wrong_inputs_are_set_against_those_of_forward(X, given):
    with pytest.raises(InputError, match=rf"{given}.*Give X as the tuple \(x_num, x_cat\)"):
        Problem.of(Tabular(), X)


def test_missing_values_that_give_nan_are_named():
    with pytest.raises(InputError, match=r"missing values in column 'age'.*fill them"):
        Problem.of(nn.Linear(2, 2), TABLES[0].assign(age=TABLES[0]["age"].where(CODES[:, 0] > 0)))
