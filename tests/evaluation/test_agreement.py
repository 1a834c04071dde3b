import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from rulelens.evaluation.agreement import Agreement


def confusion_of(network, rules):
    labels = np.union1d(network, rules)
    return pd.DataFrame(confusion_matrix(network, rules, labels=labels), index=labels, columns=labels)


@pytest.mark.parametrize("labels", [["a", "b", "c"], [2, 1, 0], [True, False]])
def test_folds_that_lack_a_class_pool_to_the_figures_of_all_rows(labels):
    random = np.random.default_rng(0)
    common, *_, rare = labels
    first_fold = np.array([common] * 200 + labels[1:-1] * 50)
    network = np.concatenate([first_fold, [rare] * 8, [common] * 50])
    rules = network.copy()
    rules[-54:] = random.choice(labels, 54)
    cut = len(first_fold)
    first = pd.crosstab(network[:cut], rules[:cut])

    pooled = Agreement.pooled([first, confusion_of(network[cut:], rules[cut:])])

    precision, recall, _, rows = precision_recall_fscore_support(network, rules)
    per_class = pooled.per_class.sort_index()
    assert per_class["rows"].tolist() == rows.tolist()
    assert per_class["precision"].tolist() == pytest.approx(precision)
    assert per_class["recall"].tolist() == pytest.approx(recall)
    assert pooled.commonest_class == common
    assert pooled.baseline_fidelity == 250 / len(network)
    assert pooled.rare_class == (rare, 8 / len(network), precision[rows.argmin()], recall[rows.argmin()])


def test_many_even_classes_have_no_rare_one():
    answers = np.arange(260) % 26
    assert Agreement.of(confusion_of(answers, answers)).rare_class is None
