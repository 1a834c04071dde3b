import subprocess
import sys

import numpy as np
import pytest
from sklearn import base, datasets, inspection, metrics, model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rulelens


@pytest.fixture(scope="module")
def iris():
    X, y = datasets.load_iris(return_X_y=True, as_frame=True)
    scaled = StandardScaler().set_output(transform="pandas").fit_transform(X)
    rules = rulelens.extract(lambda rows: np.digitize(rows.iloc[:, 3], [-0.5, 0.7]), scaled, method="cart")
    return rules, X, scaled, y


def test_rules_are_a_fitted_classifier_for_metrics(iris):
    rules, _, X, y = iris
    assert base.is_classifier(rules) and base.clone(rules) is rules
    assert (rules.n_features_in_, list(rules.feature_names_in_)) == (4, list(X))
    assert rules.score(X, y) == metrics.get_scorer("accuracy")(rules, X, y) == 0.96
    assert metrics.get_scorer("roc_auc_ovr")(rules, X, y) == pytest.approx(0.97)
    assert model_selection.cross_val_score(rules, X, y, cv=5).mean() == pytest.approx(0.96)
    assert (
        inspection.permutation_importance(rules, X, y, random_state=0).importances_mean.nonzero()[0].tolist()
        == rules.graph.features
    )
    assert CalibratedClassifierCV(rules, cv=2).fit(X, y).score(X, y) == 0.96


def test_rules_end_a_pipeline(iris):
    rules, X, scaled, y = iris
    pipeline = make_pipeline(StandardScaler(), rules).fit(X, y)
    assert pipeline.predict(X).tolist() == rules.predict(scaled).tolist()
    assert pipeline.predict_proba(X).shape == (150, 3) and "RuleSet" in pipeline._repr_html_()
    with pytest.raises(rulelens.InputError, match="max_rules"):
        pipeline.set_params(ruleset__max_rules=2)


def test_loading_predicting_and_exporting_need_no_scikit_learn(iris, tmp_path):
    iris[0].save(tmp_path / "rules.json")
    program = (
        "import sys, rulelens; r = rulelens.load('rules.json'); r.explain([[0, 0, 0, 1]]); r.to_html(); "
        "print('sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "False\n"
