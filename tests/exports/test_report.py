import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import rulelens
from rulelens.report import curve, shares
from rulelens.rules.conditions import InSet, Literal, Sum, Threshold, WeightedSum
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.record import CurvePoint
from rulelens.rules.score import ClassScore, Score, ScoreLine

QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in QUIET)]
        yield playwright.chromium.launch(executable_path=program, args=flags, timeout=120_000)


@pytest.fixture
def show(browser):
    """Open some HTML, and fail the test if it throws, opens a dialog or requests anything."""
    page, trouble = browser.new_page(viewport={"width": 900, "height": 700}), []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog), dialog.dismiss()))
    page.route("**/*", lambda route: (trouble.append(route.request), route.abort()))
    yield lambda html: page.set_content(html) or page
    page.close()
    assert not trouble


def numbers(page):
    script = "rows => rows.map(row => Number(row.cells[0].textContent))"
    return page.locator("#rules tbody tr:not([hidden])").evaluate_all(script)


def rows_of(page, table):
    return [" ".join(text.split()) for text in page.locator(f"{table} tr").all_inner_texts()]


@pytest.mark.parametrize(("count", "classes"), [(5, 2), (64, 26), (5000, 40)])
def test_rules_can_be_searched_and_sorted(show, make, count, classes):
    rules, _ = make.long_list(count, classes)
    page, frame = show(rules.to_html()), rules.to_frame()
    assert numbers(page) == frame.index.tolist()
    assert page.evaluate("document.documentElement.scrollWidth") <= 900
    assert page.locator("#classes tr").count() == classes + 1
    assert page.locator("#curve circle").count() > 2 and page.locator("#graph rect").count() > 5
    page.locator("#rules th button").nth(3).click()
    assert numbers(page) == frame.sort_values("coverage", kind="stable").index.tolist()
    page.locator("#rules th button").nth(4).click()
    page.locator("#rules th button").nth(4).click()
    assert numbers(page) == frame.sort_values("confidence", ascending=False, kind="stable").index.tolist()
    page.fill("#search", "X1")
    assert sorted(numbers(page)) == frame.index[frame["rule"].str.contains("x1")].tolist()


def test_odd_names_stay_text_inside_a_notebook_frame(show, make):
    X = pd.DataFrame(dict.fromkeys(make.odd, make.odd))
    listed = [Rule((Literal(InSet(place, (place,))),), Leaf(place)) for place in range(len(make.odd))]
    rules = make.counted(Graph.from_list([*listed, Rule((), Leaf(0))]), X, make.odd)
    frame = show(rules._repr_html_()).frame_locator("iframe")
    frame.locator("#search").fill("<script>")  # Scripts run in the sandbox that MLflow's UI uses too.
    assert frame.locator("#found").inner_text().endswith("rules match")
    conditions = frame.locator("#rules td.text").all_text_contents()
    assert [text.removesuffix("*") for text in conditions] == rules.to_frame()["rule"].tolist()
    assert frame.locator("script").count() == 1
    assert show(rules.to_html(title="</title><b>x")).inner_text("h1") == "</title><b>x"


def test_headline_figures_come_with_their_intervals(show, loans):
    rules, X = loans
    assert "Fidelity 87.5% 52.9% to 97.8% 8 training rows" in " ".join(
        show(rules.to_html()).inner_text("#headline").split()
    )
    opening = show(rules.to_html(estimates={"Fidelity": [0.5, 1.0]})).inner_text("h1 + p")
    assert opening.endswith("on an estimated 75.0% of new rows.")
    evaluation = rulelens.evaluate(rules, lambda rows: rules.predict(rows), X, ["no"] * 4 + [None] * 4)
    page = show(rules.to_html(evaluation, estimates={"Fidelity": [0.5, 1.0]}))
    headline = " ".join(page.inner_text("#headline").split())
    assert "Fidelity 75.0% 0.0% to 100% cross-validated, 2 folds" in headline
    assert "Accuracy 75.0% 30.1% to 95.4% 4 labelled rows" in headline
    assert page.locator("#confusion td").all_inner_texts() == ["6", "", "", "2"]
    assert page.locator("#features td.text").all_inner_texts() == ["age", "income", "job"]


def test_the_headline_has_the_length_the_baseline_and_a_rare_class(show, make):
    X = pd.DataFrame({"x": range(100)})
    rules = make.counted(Graph.from_list([Rule((Literal(Threshold(0, 95.0)),), Leaf(1)), Rule((), Leaf(0))]), X)
    evaluation = rulelens.evaluate(rules, lambda rows: np.where(rows["x"] >= 92, "yes", "no"), X)
    tiles = [text.split("\n") for text in show(rules.to_html(evaluation)).locator("#headline div").all_inner_texts()]
    assert [(tile[0], tile[1], tile[-1]) for tile in tiles] == [
        ("Fidelity", "96.0%", "100 evaluation rows"),
        ("Baseline", "92.0%", "always answering no"),
        ("Precision on yes", "100%", "4 evaluation rows"),
        ("Recall on yes", "50.0%", "8 evaluation rows"),
        ("Length", "1", "1 of 1 features"),
    ]


def test_nested_rules_show_each_test_once_and_can_be_searched_in_full(show, forms):
    page = show(forms.nested.to_html())
    assert rows_of(page, "#nested tbody") == [
        "IF job = nurse:",
        "1 IF 30 < age <= 50* yes 20.0% 100%",
        "2 ELSE IF debt > 500 no 20.0% 100%",
        "3 IF age > 50 yes 20.0% 100%",
        "4 ELSE no 40.0% 75.0%",
    ]
    page.click("#rules summary")
    page.fill("#search", "nurse")
    assert page.inner_text("#found") == "2 of 4 rules match"


def test_a_score_is_a_scorecard(show, forms):
    page = show(forms.score.to_html())
    assert rows_of(page, "#scorecard")[1:] == [
        "+5 job = nurse",
        "-3 AND debt > 500",
        "+0.1 per unit of age (41 if missing)",
        "Above 6 yes rule 2, coverage 40.0%, agreement 100%",
        "Otherwise no rule 1, coverage 60.0%, agreement 83.3%",
    ]
    assert rows_of(page, "#features tbody") == ["job 1 5", "age 1 5", "debt 1 3"]
    assert show(forms.three_scores.to_html()).locator("#scorecard table").count() == 3


def test_the_chart_marks_the_rules_own_length(show, forms):
    points = tuple(CurvePoint(2, length, 0.8 + length / 100, length, "score") for length in (1, 3, 9))
    page = show(rulelens.RuleSet(replace(forms.score.record, curve=points)).to_html())
    assert page.locator("#curve circle title").all_text_contents()[-1] == "score of length 9: 89.0%"
    assert "these rules: 83.0%" in page.text_content("#curve svg")


def test_a_trees_curve_counts_a_shared_test_once(forms):
    # The most used rules are the last, with two tests, and the first, which adds one.
    assert curve.truncation_curve(forms.tree)[0].tolist() == [0, 2, 3]


def test_a_score_over_words_shows_them_by_their_points(show, make, mails):
    rules, X = mails
    lines = (ScoreLine(Literal(Threshold(2, 0.0)), 3.0), ScoreLine(1, -1.0))
    graph = Graph.from_score(Score((ClassScore(0, 1.0, ()), ClassScore(1, 0.0, lines))))
    score = make.counted(graph, (rules.schema, rules.schema.encode(X)), ["ham", "spam"])
    assert show(score.to_html()).inner_text("#words table").split() == ["ham", "lunch", "spam", "prize"]


def test_a_text_classifier_shows_its_words(show, mails):
    assert show(mails[0].to_html()).inner_text("#words table").split() == ["ham", "lunch", "spam", "prize"]


def test_no_row_is_embedded(loans, mails):
    assert not [value for value in ("5200.5", "pilot", "nurse") if value in loans[0].to_html()]
    assert "noon" not in mails[0].to_html()


def test_another_rule_sets_evaluation_is_refused(loans, make):
    other, X = make.long_list(9)
    with pytest.raises(rulelens.InputError, match="same rules"):
        loans[0].to_html(rulelens.evaluate(other, other, X))


def test_only_an_evaluation_is_taken_for_one(loans):
    with pytest.raises(rulelens.InputError, match=r"what rulelens\.evaluate"):
        loans[0].to_html(loans[0])


def test_extreme_graphs_are_counted_as_they_decide(extreme):
    rules, X = extreme
    assert shares.confusion_matrix(rules, None).sum(axis=0).tolist() == [
        (rules.predict(X) == c).sum() for c in rules.classes_
    ]
    if rules.form == "score":
        assert f"A score of length {rules.size.length}" in rules.to_html()
        return
    assert curve.truncation_curve(rules)[0][-1] <= rules.size.length
    assert curve.truncation_curve(rules)[1][-1] >= shares.confusion_matrix(rules, None).trace() / len(X)
    assert f"{rules.size.rule_count:,} rule" in rules.to_html()


def test_the_curve_keeps_the_first_rules_and_a_default(loans):
    assert [part.tolist() for part in curve.truncation_curve(loans[0])] == [[0, 1, 3], [7 / 8, 7 / 8, 7 / 8]]


def test_64_rules_of_dense_sums_take_under_a_megabyte(make):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((99, 500))).add_prefix("a rather long name ")
    sums = (Sum(tuple(range(500)), tuple(rng.normal(size=500).tolist())) for _ in range(63 * 4))
    listed = [Rule(tuple(Literal(WeightedSum(next(sums), 0.0)) for _ in range(4)), Leaf(i % 2)) for i in range(63)]
    page = make.counted(Graph.from_list([*listed, Rule((), Leaf(0))]), X).to_html()
    assert len(page.encode()) < 1_000_000 and "smaller terms" in page
