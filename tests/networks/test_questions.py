"""The model is asked about the rows that it would really get."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skl2onnx
import torch
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler

import rulelens
from rulelens import InputError
from rulelens.networks.problem import Problem

RNG = np.random.default_rng(0)
X = pd.DataFrame({"size": RNG.random(300).astype("float32"), "floor": RNG.choice([10, 20, 40], 300)})
Y = (X["floor"] == 20) | (X["size"] > 0.8)


def pipeline(*encoder, columns=("floor",)):
    steps = make_pipeline(*encoder or [OneHotEncoder()])
    return make_pipeline(
        make_column_transformer((steps, list(columns)), remainder="passthrough"), LogisticRegression(C=99)
    )


def exported(model, rows, folder):
    onnx.save(skl2onnx.to_onnx(model, rows[:1]), path := folder / "model.onnx")
    return path


WRAPPERS = {
    "calibrated": lambda: CalibratedClassifierCV(pipeline(), cv=2),
    "fixed threshold": lambda: FixedThresholdClassifier(pipeline(), threshold=0.3),
    "tuned threshold": lambda: TunedThresholdClassifierCV(pipeline(), cv=2),
    "frozen": lambda: FrozenEstimator(pipeline().fit(X, Y)),
    "calibrated and frozen": lambda: CalibratedClassifierCV(FrozenEstimator(pipeline().fit(X, Y))),
    "voting": lambda: VotingClassifier([("a", LogisticRegression()), ("b", pipeline())], voting="soft"),
    "one against the rest": lambda: OneVsRestClassifier(pipeline()),
    "as text": lambda: pipeline(FunctionTransformer(lambda rows: rows.astype(str)), OneHotEncoder()),
    "two column transformers": lambda: make_pipeline(
        make_column_transformer((SimpleImputer(), ["floor"]), remainder=StandardScaler()), pipeline(columns=[0])
    ),
    "boosting": lambda: HistGradientBoostingClassifier(categorical_features=["floor"], max_iter=5),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_coded_categories_are_found_behind_a_wrapper(name):
    model = WRAPPERS[name]().fit(X, Y)
    rules = rulelens.extract(model, X, "ann_dt")
    assert [feature.categories for feature in rules.schema.features] == [(), (10, 20, 40)]
    assert rulelens.audit(rules, model, X).evaluation.fidelity > 0.98


@pytest.mark.parametrize("encoder", [OneHotEncoder, OrdinalEncoder])
@pytest.mark.parametrize("rows", [X, X.astype("float32"), X.to_numpy("float32")], ids=["int", "float", "array"])
def test_coded_categories_are_found_in_onnx(rows, encoder, tmp_path):
    path = exported(pipeline(encoder(), columns=[1]).fit(rows, Y), rows, tmp_path)
    rules = rulelens.extract(path, rows, "ann_dt")
    assert [feature.categories for feature in rules.schema.features] == [(), (10, 20, 40)]
    assert rulelens.audit(rules, path, rows).evaluation.fidelity > 0.95


@pytest.mark.parametrize(("first", "second"), [(np.nan, None), (None, np.nan)])
def test_onnx_gets_each_missing_category_as_its_encoder_stored_it(first, second, tmp_path):
    rows = X[["size"]].assign(
        job=pd.Series(RNG.choice(np.array(["cook", "pilot", first], object), 300), dtype=object),
        city=pd.Series(RNG.choice(np.array(["Brno", "Oslo", second], object), 300), dtype=object),
    )
    model = pipeline(OneHotEncoder(handle_unknown="ignore"), columns=["job", "city"])
    model.fit(rows, rows["job"].isna() | rows["city"].isna())
    problem = Problem.of(exported(model, rows, tmp_path), rows)
    assert problem.probabilities == pytest.approx(model.predict_proba(rows), abs=1e-5)


def test_onnx_gets_an_empty_text_where_it_imputes_one(tmp_path):
    rows = X[["size"]].assign(job=RNG.choice(["cook", "cook", "pilot", ""], 300))
    model = pipeline(SimpleImputer(missing_values="", strategy="most_frequent"), OneHotEncoder(), columns=["job"])
    path = exported(model.fit(rows, rows["job"] == "pilot"), rows, tmp_path)
    feed = {name: column.to_numpy()[:, None] for name, column in rows.items()}
    expected = onnxruntime.InferenceSession(path).run(None, feed)[0]
    assert Problem.of(path, rows.replace("", None)).labels.tolist() == expected.tolist()


def test_the_model_gets_the_columns_that_the_rules_lack():
    model = pipeline().fit(X, Y)
    rules = rulelens.extract(lambda rows: rows["size"] > 0.8, X[["size"]], "cart")
    expected = np.mean(rules.predict(X) == model.predict(X))
    dated = X.assign(day=pd.Timestamp("2020-01-01"))
    for form in model, lambda rows: (rows["size"] > 0.8) | (rows.get("floor", 0) == 20):
        assert rulelens.evaluate(rules, form, dated).fidelity == pytest.approx(expected, abs=0.02)
        assert rulelens.audit(rules, form, dated).evaluation.fidelity == pytest.approx(expected, abs=0.02)


def test_a_model_without_names_still_gets_its_own_columns_in_order():
    module = torch.nn.Linear(2, 2)
    module.weight.data, module.bias.data = torch.tensor([[0.0, 0], [9, 0]]), torch.tensor([4.5, 0])
    rules = rulelens.extract(module, X, "cart")
    assert rulelens.evaluate(rules, module, X.assign(label=Y).iloc[:, ::-1]).fidelity == 1


@pytest.mark.parametrize("library", [pl.from_pandas, pa.Table.from_pandas])
def test_a_polars_or_arrow_table_matches_by_name_and_reaches_the_model_as_it_came(library):
    frame = X.assign(job=RNG.choice(["cook", None], 300), age=pd.array(RNG.choice([30, 50, None], 300), "Int64"))
    table = library(frame)

    def model(rows):
        assert type(rows) is type(table)
        assert list(pl.DataFrame(rows).schema.values()) == list(pl.DataFrame(table).schema.values())
        own = pl.DataFrame(rows)
        return (own["job"].is_null() & (own["size"] > 0.5)).to_numpy()

    rules = rulelens.extract(model, table, "ann_dt")
    reversed_table = library(frame.iloc[:, ::-1])
    assert rules.schema.names == list(frame.columns)
    assert rules.predict(reversed_table).tolist() == model(table).tolist()
    assert rules.explain(reversed_table)["label"].tolist() == model(table).tolist()
    assert rulelens.audit(rules, model, reversed_table).evaluation.fidelity == 1
    with pytest.raises(InputError, match="lacks the column 'size'"):
        rules.predict(library(frame.rename(columns={"size": "other"})))


WORDS = ["alpha", "beta", "gamma", "delta", "omega", "price", "free", "win", "meeting", "lunch", "report"]
NOTES = X.assign(
    note=[" ".join(RNG.choice(WORDS, 6)) for _ in range(300)], customer=[f"C-{number:05}" for number in range(300)]
)


@pytest.mark.parametrize(
    "model",
    [
        lambda rows: rows["note"].str.contains("free"),
        make_pipeline(make_column_transformer((CountVectorizer(), "note")), LogisticRegression()).fit(NOTES, Y),
    ],
)
@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_a_model_that_reads_a_text_column_gets_rules_over_its_words(model, kind):
    rows = NOTES.astype({"note": kind})
    rules = rulelens.extract(model, rows, "cart")
    assert [vocabulary.column for vocabulary in rules.schema.vocabularies] == ["note"]
    stored = rules.to_json()
    assert not any(cell in stored for cell in [*NOTES["note"], "C-0"])


def test_a_model_that_reads_identifiers_is_refused_without_quoting_them():
    with pytest.raises(InputError, match=r"texts or identifiers, in .*'customer'") as refusal:
        rulelens.extract(lambda rows: rows["customer"].str.endswith("7"), NOTES, "cart")
    assert not any(word in str(refusal.value) for word in ("alpha", "omega", "C-0"))


@pytest.mark.parametrize("method", ["distill", "hypinv"])
def test_texts_and_identifiers_that_the_model_ignores_reach_no_file(method):
    columns = make_column_transformer((OneHotEncoder(), ["floor"]), ("passthrough", ["size"]))
    model = make_pipeline(columns, LogisticRegression(C=99)).fit(NOTES, Y)
    settings = {"effort": 0.03, "max_terms": 3} if method == "distill" else {}
    rules = rulelens.extract(model, NOTES, method, **settings)
    audit = rulelens.audit(rules, model, NOTES)
    for text in rules.to_json(), audit.to_html(), rules.to_python():
        assert "omega" not in text
        assert "C-0" not in text
    assert np.mean(rules.predict(X) == model.predict(NOTES)) > 0.98


def test_many_values_count_as_categories_where_their_type_says_so():
    rows = X.assign(zip=pd.Categorical([f"Z{number % 200}" for number in range(300)]))
    assert len(Problem.of(lambda frame: frame["zip"] == "Z7", rows).schema[2].categories) == 200


def test_a_number_that_a_function_cuts_into_bands_stays_a_number():
    model = pipeline(FunctionTransformer(lambda rows: rows // 15), OneHotEncoder()).fit(X, Y)
    assert not Problem.of(model, X).schema.is_category.any()


def test_an_id_that_recurs_is_a_category_if_the_model_reads_it_and_hidden_if_not():
    rows = X.assign(store_id=[f"S{number % 25}" for number in range(300)], mixed=[*NOTES["customer"][1:], 7])
    assert Problem.of(lambda frame: frame["store_id"] == "S7", rows).schema.hidden == ["mixed"]
    assert Problem.of(lambda frame: frame["size"] > 0.5, rows).schema.hidden == ["store_id", "mixed"]
