import datetime
import html
import re
import shutil
import subprocess
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import rulelens
from rulelens.evaluation.reliance import reliance, with_effects
from rulelens.experiment.analysis import AnalysisConfig
from rulelens.experiment.analysis.job import compare
from rulelens.experiment.analysis.measures import MEASURES
from rulelens.experiment.analysis.report_files import write_report
from rulelens.experiment.tracking.records import Record
from rulelens.report import curve
from rulelens.report.measurement import Measurement
from rulelens.rules.conditions import InSet, Literal, Sum, Threshold, WeightedSum
from rulelens.rules.formula import Bounds, Formula
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.record import CurvePoint
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.rules.support import Support
from rulelens.ruleset import RuleSet
from rulelens.schema import Schema

QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]
# The elements that reach past the window, or whose contents reach past them.
OVERFLOWING = """[...document.querySelectorAll("body *:not(svg *)")].filter(element =>
    element.getBoundingClientRect().right > innerWidth
    || element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 1
    || getComputedStyle(element).overflowY != "visible" && element.scrollHeight > element.clientHeight + 1
).map(element => element.outerHTML.slice(0, 80))"""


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


def printed_text(page):
    if not shutil.which("pdftotext"):
        pytest.skip("Poppler is not installed")
    command = ["pdftotext", "-layout", "-", "-"]
    return subprocess.run(command, input=page.pdf(format="A4"), capture_output=True, check=True).stdout.decode()


def rows_of(page, table):
    return [" ".join(text.split()) for text in page.locator(f"{table} tr").all_inner_texts()]


@pytest.mark.parametrize(("count", "classes"), [(5, 2), (64, 26), (5000, 40)])
def test_rules_can_be_searched_and_sorted(show, make, count, classes):
    rules, _ = make.long_list(count, classes)
    source, frame = rules.to_html(), rules.to_frame()
    assert len(source.encode()) < 1_000_000
    page = show(source)
    assert numbers(page) == frame.index.tolist()
    assert page.evaluate("document.documentElement.scrollWidth") <= 900
    assert page.locator("#classes .stacked tr").count() == classes + 1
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
    conditions = frame.locator("#listing td:nth-child(2)").all_text_contents()
    assert [text.removesuffix("*") for text in conditions] == rules.to_frame()["rule"].tolist()
    assert frame.locator("script").count() == 1
    assert show(rules.to_html(title="</title><b>x")).inner_text("h1") == "</title><b>x"


def test_headline_figures_come_with_their_intervals(show, loans):
    rules, X = loans
    assert "Fidelity 87.5% 52.9% to 97.8% 8 training rows" in " ".join(
        show(rules.to_html()).inner_text("#headline").split()
    )
    opening = show(rules.to_html(estimates={"Fidelity": [0.5, 1.0]})).inner_text("#trust")
    assert opening.endswith("on an estimated 75.0% of new rows.")
    evaluation = rulelens.evaluate(rules, lambda rows: rules.predict(rows), X, ["no"] * 4 + [None] * 4)
    page = show(rules.to_html(evaluation, estimates={"Fidelity": [0.5, 1.0]}))
    headline = " ".join(page.inner_text("#headline").split())
    assert "Fidelity 75.0% 0.0% to 100% cross-validated, 2 folds" in headline
    assert "Accuracy 75.0% 30.1% to 95.4% 4 labelled rows" in headline
    assert page.locator("#confusion td").all_inner_texts() == ["6", "0", "0", "2"]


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
        "1 IF 30 < age <= 50* yes 20.0% 2 rows 100% 34.2% to 100%",
        "2 ELSE IF debt > 500 no 20.0% 2 rows 100% 34.2% to 100%",
        "3 IF age > 50 yes 20.0% 2 rows 100% 34.2% to 100%",
        "4 ELSE no 40.0% 4 rows 75.0% 30.1% to 95.4%",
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
    assert show(forms.three_scores.to_html()).locator("#scorecard table").count() == 3


def test_the_chart_marks_the_rules_own_length(show, forms):
    points = tuple(CurvePoint(2, length, 0.8 + length / 100, length, "score") for length in (1, 3, 9))
    page = show(rulelens.RuleSet(replace(forms.score.record, curve=points)).to_html())
    assert page.locator("#curve circle title").all_text_contents()[-1] == "score of length 9: 89.0%"
    assert "these rules: 83.0%" in page.text_content("#curve svg")


def test_a_trees_curve_counts_a_shared_test_once(forms):
    # The most used rules are the last, with two tests, and the first, which adds one.
    assert curve.truncation_curve(forms.tree)[0].tolist() == [0, 2, 3]


def test_a_score_over_words_is_a_list_of_words_for_each_class(show, make, mails):
    rules, X = mails
    lunch, prize = (Literal(Threshold(word, 0.0)) for word in (1, 2))
    ham = ClassScore(0, 1.0, (ScoreLine(lunch, 2.0),))
    spam = ClassScore(1, 0.0, (ScoreLine(lunch, -1.0), ScoreLine(prize, 4.0), ScoreLine(0, 0.5)))
    score = make.counted(Graph.from_score(Score((ham, spam))), (rules.schema, rules.schema.encode(X)), ["ham", "spam"])
    cells = show(score.to_html()).locator("#scorecard td:last-child").all_inner_texts()
    assert [" ".join(cell.split()) for cell in cells] == [
        "starts at 1 lunch 2",
        "prize 4, lunch -1 +0.5 per unit of size (5 if missing)",
    ]


def test_words_are_ranked_by_the_decisions_that_they_sway(show, mails):
    rules, X = mails
    page = show(with_effects(rules, rules.schema.encode(X)).to_html())
    assert rows_of(page, "#words tbody") == ['ham "lunch" 50%', 'spam "prize" 50%']


def default_risk(rows):
    """Reaches 0.2 where the debt is 60, or 40 for a man."""
    risk = (rows["debt"] + 20 * (rows["sex"] == "m") + 0.5) / 300
    return np.column_stack([1 - risk, risk])


@pytest.fixture(scope="module")
def credit():
    X = pd.DataFrame({"age": [30, 40] * 100, "debt": [*range(100)] * 2, "sex": ["f"] * 100 + ["m"] * 100})
    settings = {"classes": ["good", "bad"], "threshold": 0.2, "exclude": ["sex"]}
    return rulelens.extract(default_risk, X, method="cart", max_rules=2, **settings), X


def test_the_first_page_stands_alone(show, credit):
    rules, X = credit
    evaluation = rulelens.evaluate(rules, default_risk, X)
    found = reliance(rules, default_risk, X)
    page = show(rules.to_html(evaluation, reliance=found, model_name="<v7>", data_name="loans", target_name="risk"))
    assert page.locator("body > section").evaluate_all("all => all.map(one => one.id)") == ["summary", "rules", "facts"]
    decision = "The model's answer is bad where its probability of that class is at least 0.2."
    assert page.inner_text("#predicted") == (
        f"The model predicts risk as good (50% of its answers) or bad (50%). {decision}"
    )
    assert page.inner_text("#drivers").startswith("The model's decisions depend most on debt (higher favours bad) and")
    assert page.inner_text("#drivers").endswith("The model relies on sex, which the rules do not show.")
    assert page.inner_text("#trust").startswith("The 2 rules below give the model's answer on 90.0% of the 200 eval")
    assert "Changing only sex changes 20% of the model's decisions" in page.inner_text("#summary .note")
    facts = dict(zip(*(page.locator(f"#facts {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))
    assert (facts["Model"], facts["Decision"]) == ("<v7>", decision)
    assert facts["Data"].startswith("loans: 200 training rows") and version("rulelens") in facts["Version"]
    assert "sex" in facts["Excluded"] and rules.exclusion_cost.describe() in facts["Excluded"]
    assert (datetime.date.today() - datetime.date.fromisoformat(facts["Date"])).days in (0, 1)
    assert page.locator("#features td.text").all_inner_texts() == ["debt", "sex", "age"]
    assert rows_of(page, "#sensitive tbody") == ["f 60.0% 40.0%", "m 40.0% 60.0%"]


def test_rules_alone_rank_their_features_and_claim_nothing_of_the_model(credit):
    rules = rulelens.RuleSet(replace(credit[0].record, monotone={"debt": 1}))
    page = html.unescape(rules.to_html())
    assert "The rules' decisions depend most on debt" in page and "The model itself was not probed" in page
    assert "A larger debt never changes the rules' answer from bad to good." in page


def test_figures_by_class_are_those_of_the_held_out_folds(show, credit):
    rules, X = credit
    # On these rows the model says good for each woman and bad for each man, and the rules cannot tell them apart.
    doubtful = X[X["debt"].between(40, 59)]
    folds = [rulelens.evaluate(rules, default_risk, doubtful[doubtful["age"] == age]) for age in (30, 40)]
    page = show(rules.to_html(held_out=folds))
    recall = (rules.predict(doubtful[:20]) == "good").mean()
    fidelities = page.locator("#classes [data-name=Fidelity]").all_inner_texts()
    assert [float(text.strip("%\n")) / 100 for text in fidelities] == pytest.approx([recall, 1 - recall])
    assert "40 held-out rows" in page.inner_text("#classes h3")
    assert "an estimated 50.0% of new rows" in page.inner_text("#trust")


def test_every_share_uses_the_weights(show):
    X = pd.DataFrame({"x": [1, 2, 3, 4]})
    weights = [0.4, 0.1, 0.2, 0.1]

    def model(rows):
        return rows["x"].isin([2, 3])

    rules = rulelens.extract(model, X, method="cart", max_rules=2, sample_weight=weights)
    for evaluation in None, rulelens.evaluate(rules, model, X, sample_weight=weights):
        page = show(rules.to_html(evaluation))
        # These weights are as precise as 2.9 equal rows.
        assert re.search(r"on 87.5% of the 4 \w+ rows \(95% interval 33.3% to 99.0%\)", page.inner_text("#trust"))
        assert [row.split()[-5:-3] for row in rows_of(page, "#nested tbody")] == [
            ["50.0%", "75.0%"],
            ["50.0%", "100%"],
        ]
        assert page.locator("#confusion td").all_inner_texts() == ["50.0%", "12.5%", "0.0%", "37.5%"]
        assert "counts each row by its weight" in page.inner_text("#facts")


def test_search_matches_whole_classes_and_words_and_the_order_is_explained(show, make):
    X = pd.DataFrame({"sex": ["female", "male"] * 2, "age": [1, 2, 3, 4], "wage": [1, 2, 3, 4]})
    tests = [InSet(0, (0,)), InSet(0, (1,)), Threshold(1, 2.5), Threshold(2, 2.0)]
    listed = [Rule((Literal(test),), Leaf(label)) for test, label in zip(tests, [0, 1, 2, 1], strict=True)]
    page = show(make.counted(Graph.from_list([*listed, Rule((), Leaf(0))]), X, ["good", "not good", "a"]).to_html())
    expected = {"Male": [2], "age": [3], "good": [1, 5], "not good": [2, 4], "a": [3], "2": [4], "wage not good": [4]}
    for query, matching in expected.items():
        page.fill("#search", query)
        assert numbers(page) == matching
    page.fill("#search", "")
    assert page.inner_text("#order").startswith("Read from the top")
    page.locator("#rules th button").nth(3).click()
    assert "from the top" not in page.inner_text("#rules") and "lowest number" in page.inner_text("#order")
    page.locator("#rules th button").nth(0).click()
    assert page.inner_text("#order").startswith("Read from the top")


@pytest.fixture(scope="module")
def awkward_pages(make, forms, credit):
    """Pages with long conditions, long names, many classes, each form, and an audit."""
    X = pd.DataFrame(np.random.default_rng(0).random((30, 40))).add_prefix("a_very_long_name_without_any_space_")
    total = Sum(tuple(range(40)), (1.5,) * 40)
    listed = [Rule((Literal(WeightedSum(total, 30.0625 + label)),), Leaf(label)) for label in range(1, 30)]
    labels = [f"comp.sys.ibm.pc.hardware.{number}" for number in range(30)]
    long_sums = make.counted(Graph.from_list([*listed[:5], Rule((), Leaf(0))]), X, labels)
    rules, rows = credit
    audit = rulelens.audit(rules, default_risk, rows, searched_rules=2)
    others = [forms.nested, forms.dag, forms.score, forms.three_scores]
    return [long_sums.to_html(), audit.to_html(), *(rules.to_html() for rules in others)]


def test_nothing_is_cut_off_or_scrolls_on_a_phone(show, awkward_pages):
    for source in awkward_pages:
        page = show(source)
        page.set_viewport_size({"width": 390, "height": 800})
        page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
        assert page.evaluate(OVERFLOWING) == []


def test_print_keeps_the_column_titles_and_every_threshold(show, awkward_pages):
    page = show(awkward_pages[0])
    page.fill("#search", "otherwise")
    printed = printed_text(page)
    assert re.search(r"No\.\s+Conditions\s+Then\s+Coverage\s+Agreement", printed)
    assert all(f"{30.0625 + label}" in printed.partition("What was explained")[0] for label in range(1, 6))


def test_the_analysis_fits_a_phone_and_prints_every_cell(show, tmp_path):
    jobs = [(f"set{number}", method) for number in range(14) for method in "abcdef"]
    records = []
    for number, (dataset, method) in enumerate(jobs):
        names = {"dataset": dataset, "feature_selection": "all", "architecture": "small", "extractor": method}
        folds = {name: [0.9, 0.8] for name, measure in MEASURES.items() if not measure.depends_on_method}
        folds |= {name: [1000 + number] * 2 for name in ("rule_len", "rule_index", "terms_read")}
        folds |= {name: [0.9, 0.8] for name in ("fidelity", "accuracy")}
        hashes = {"data": dataset, "block": dataset, "problem": dataset, "method": method}
        records.append(Record(run_id=str(number), job=str(number), names=names, params=names, folds=folds, **hashes))
    write_report(compare(records, AnalysisConfig()), tmp_path)
    page = show((tmp_path / "report.html").read_text(encoding="utf-8"))
    printed = printed_text(page)
    assert [printed.count(f"{1000 + number} ± 0") for number in range(84)] == [3] * 84
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(OVERFLOWING) == []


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
    with pytest.raises(rulelens.InputError, match="give this one as reliance="):
        loans[0].to_html(reliance(loans[0], None, loans[1]))
    with pytest.raises(rulelens.InputError, match=r"what rulelens\.reliance"):
        loans[0].to_html(reliance=loans[0])
    with pytest.raises(rulelens.InputError, match="held_out= takes a list"):
        loans[0].to_html(held_out=[0.9])


def test_extreme_graphs_are_counted_as_they_decide(extreme):
    rules, X = extreme
    confusion = Measurement.of(rules, None).confusion
    assert confusion.sum(axis=0).tolist() == [(rules.predict(X) == label).sum() for label in rules.classes_]
    page = with_effects(rules, rules.schema.encode(X)).to_html()
    assert len(page.encode()) < 1_000_000
    if rules.form == "score":
        assert f"A score of length {rules.size.length:,}" in page
        return
    assert curve.truncation_curve(rules)[0][-1] <= rules.size.length
    assert curve.truncation_curve(rules)[1][-1] >= confusion.trace() / len(X)
    assert f"{rules.size.rule_count:,} rule" in page


def test_the_curve_keeps_the_first_rules_and_a_default(loans):
    assert [part.tolist() for part in curve.truncation_curve(loans[0])] == [[0, 1, 3], [7 / 8, 7 / 8, 7 / 8]]


def test_64_rules_of_dense_sums_take_under_a_megabyte(make):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((99, 500))).add_prefix("a rather long name ")
    sums = (Sum(tuple(range(500)), tuple(rng.normal(size=500).tolist())) for _ in range(63 * 4))
    listed = [Rule(tuple(Literal(WeightedSum(next(sums), 0.0)) for _ in range(4)), Leaf(i % 2)) for i in range(63)]
    page = make.counted(Graph.from_list([*listed, Rule((), Leaf(0))]), X).to_html()
    assert len(page.encode()) < 1_000_000 and "smaller terms" in page


def test_thousands_of_rules_that_all_decide_rows_take_under_a_megabyte(make):
    rules, _ = make.long_list(6000)
    every_rule = Support.count(np.arange(6000), np.zeros(6000, int), class_count=2)
    page = rulelens.RuleSet(replace(rules.record, support=every_rule)).to_html()
    assert len(page.encode()) < 1_000_000 and "most used of 6,000 rules" in page


def test_the_first_page_names_a_class_that_the_rules_never_get_right():
    def model(rows):
        return np.where(rows["age"] > 40, "old", "young")

    X = pd.DataFrame({"age": range(60)})
    rules = rulelens.parse("ALWAYS young", model, X)
    assert "Where the model answers old, the rules never agree." in rules.to_html(rulelens.evaluate(rules, model, X))


HOUSES = pd.DataFrame({"area": np.arange(20, 120), "<i>town": ["Brno", "Prague"] * 50})
IS_LARGE = Literal(Threshold(0, 70.5))


def priced(form, unit=1.0):
    """Return rules and a model that is 2 units above them in Prague, and 4 below them in Brno."""
    if form == "points":
        graph = Graph.from_score(Score((ClassScore(0, 10 * unit, (ScoreLine(0, unit),)),)))
    else:
        large = Leaf(0, formula=Formula(10 * unit, Sum((0, InSet(1, (1,))), (unit, unit))))
        graph = Graph.from_list([Rule((IS_LARGE,), large), Rule((), Leaf(0, formula=Formula(50 * unit)))])
    schema, rows = Schema.infer(HOUSES)
    graph = graph.with_bounds(Bounds(30 * unit, 130 * unit))
    uncounted = RuleSet.with_support(graph, schema, np.array(["<b>price"], object), rows, rows[:, 0])

    def model(table):
        return uncounted.predict(table) + unit * np.where(table["<i>town"] == "Prague", 2, -4)

    rules = RuleSet.with_support(graph, schema, uncounted.record.classes, rows, model(HOUSES))
    return with_effects(rules, rows), model


def square_counts(page):
    return [int(count) for count in page.locator("#against rect").all_text_contents()]


@pytest.mark.parametrize(("form", "unit", "gaps"), [("points", 1e9, "3,000,000,000"), ("formulas", 1e-6, "0.000003")])
def test_a_page_on_a_number_has_gaps_and_no_classes(show, form, unit, gaps):
    rules, model = priced(form, unit)
    truth = model(HOUSES) + 5 * unit
    curve = (CurvePoint(1, 0, -0.2, 0, "list"), CurvePoint(2, 3, 0.9, rules.size.length, rules.form))
    rules = RuleSet(replace(rules.record, curve=curve))
    page = show(rulelens.audit(rules, model, HOUSES, truth, sensitive=["<i>town"]).to_html())
    text = " ".join(page.inner_text("body").split())
    assert not re.search(r"class|decisions|agree|label", text, re.IGNORECASE)
    r_squared = rules.score(HOUSES, model(HOUSES))
    assert f"Fidelity (R²) {r_squared:.3f}" in text
    assert f"Mean gap {gaps} 100 evaluation rows 95th-percentile gap {gaps.replace('3', '4')}" in text
    assert rows_of(page, "#errors")[2] == f"Mean error {gaps.replace('3', '4')} {gaps.replace('3', '5')}"
    assert "The model goes beyond those limits on" in text and "<b>price" in text
    assert "these rules: 0.900" in page.text_content("#curve")
    assert sum(square_counts(page)) == 100
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate(OVERFLOWING) == []


def test_formulas_are_listed_with_their_gaps_and_can_be_searched(show):
    rules, _ = priced("formulas")
    page = show(rules.to_html())
    assert rows_of(page, "#listing")[1:] == [
        '1 area > 70.5 area + ["<i>town" = Prague] + 10 49.0% 49 rows 2.98',
        "2 otherwise 50 51.0% 51 rows 3.02",
    ]
    assert "between 30 and 130" in page.inner_text("#bounds")
    assert "On the 100 training rows" in page.inner_text("#trust")
    assert sum(square_counts(page)) == 100
    page.fill("#search", "prague")
    assert numbers(page) == [1]


def test_folds_of_a_number_are_averaged_and_plotted_together(show, loans):
    rules, model = priced("points")
    folds = [rulelens.evaluate(rules, model, rows) for rows in (HOUSES[:30], HOUSES[30:])]
    page = show(rules.to_html(held_out=folds))
    assert f"an estimated R² of {(folds[0].fidelity + folds[1].fidelity) / 2:.3f} (95%" in page.inner_text("#trust")
    assert sum(square_counts(page)) == 100
    with pytest.raises(rulelens.InputError, match="one is of a number and one of classes"):
        loans[0].to_html(held_out=folds)


def test_edited_rules_of_a_number_claim_no_figures():
    rules, _ = priced("formulas")
    source = RuleSet(replace(rules.record, support=Support.unknown(1), effects=())).to_html()
    assert "It is not known how closely" in source
    assert "R²" not in source and 'id="against"' not in source
