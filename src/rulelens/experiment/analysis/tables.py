"""A study's results as tables of text, and the sentences that say how to read them."""

import pandas as pd

from rulelens.errors import quote_some
from rulelens.experiment.analysis.curves import Curves
from rulelens.experiment.analysis.diagram import group_letters
from rulelens.experiment.analysis.studies import EqualLength, MeasureFinding, Study
from rulelens.exports.wording import joined_names

_LETTERS = "Two methods differ significantly if they share no letter."
RANKS_CAPTION = f"Mean ranks, where 1 is the best. {_LETTERS}"
_SWEEP_ADVICE = "sweep a budget for all methods, as with extractor.max_length=8,16,32"


def rank_table(study: Study) -> pd.DataFrame:
    """Return each method's mean rank and group letters, with a column for each measure."""
    columns = {finding.measure.name: _rank_cells(finding) for finding in study.findings}
    return pd.DataFrame(columns).fillna("–").rename_axis("method")


def length_table(equal_length: EqualLength) -> pd.DataFrame:
    """Return a row for each method, best first, with its area and its fidelity within each length."""
    curves = equal_length.curves
    finding = equal_length.finding
    show = finding.measure.show
    columns = {"area": finding.means.mean().map(show), "mean rank": _rank_cells(finding)}
    for length in curves.lengths:
        columns[f"within {length:,}"] = curves.at(length).mean().map(show)
    columns["own length"] = _own_lengths(curves)
    return pd.DataFrame(columns).loc[finding.comparison.methods].rename_axis("method")


def length_caption(equal_length: EqualLength) -> str:
    """Say what `length_table` shows, and what the area is."""
    curves = equal_length.curves
    measure = equal_length.finding.measure
    baseline = measure.quote(curves.baselines.mean())
    area = f"The area is that fidelity {curves.span_text}"
    if curves.shortest < curves.longest:
        area += ", where each doubling of the length counts the same"
    return (
        f"Held-out fidelity ({measure.scale.unit}) of each method's longest rules within a length, as a mean over the "
        f"{curves.task_noun}s. Where a method has no rules that short, it gets the trivial baseline of a constant "
        f"answer ({baseline}). {area}. Methods are ranked by it on each of the {equal_length.finding.block_noun}. "
        f"{_LETTERS} A method's own length is that of its shortest and longest rules, as a median over the "
        f"{curves.task_noun}s."
    )


def length_notes(equal_length: EqualLength) -> list[str]:
    """Name the methods whose curves may understate them, and say what would mend that."""
    curves = equal_length.curves
    by_task = curves.points.groupby(["method", "task"])
    notes = []

    size_counts = by_task["budget"].nunique().groupby("method").median()
    with_fewer_sizes = list(size_counts.index[size_counts < size_counts.max()])
    if with_fewer_sizes:
        notes.append(
            f"Other methods ran at more sizes than {joined_names(with_fewer_sizes)}, which favours them. "
            f"To be fair, {_SWEEP_ADVICE}."
        )
    elif size_counts.max() == 1 and curves.shortest < curves.longest:
        notes.append(
            "Each method ran at one size, so its curve is a single step, and shorter rules that it could have given "
            f"do not count. For whole curves, {_SWEEP_ADVICE}."
        )

    shortest_rules = by_task["length"].min()
    out_of_range = shortest_rules.index[shortest_rules > curves.longest]
    if len(out_of_range) > 0:
        cases = quote_some(f"{method} on {task}" for method, task in out_of_range)
        notes.append(
            f"No rules are within a length of {curves.longest:,}, so only the baseline counts, for {cases}. "
            "To compare longer rules, set lengths=[SHORTEST,LONGEST]."
        )
    return notes


def budget_caption(study: Study) -> str:
    """Say at which budgets the methods are compared on the single measures."""
    caveat = "Their lengths may differ here, and longer rules are usually more faithful."
    if list(study.budgets) == [""]:
        return f"Each method has its own size. {caveat}"
    if len(study.budgets) == 1:
        return f"Every method has {next(iter(study.budgets))}. {caveat}"
    budgets = "; ".join(f"{budget} for {joined_names(methods)}" for budget, methods in study.budgets.items())
    return f"Each method is taken at one budget: {budgets}. {caveat}"


def task_table(finding: MeasureFinding) -> pd.DataFrame:
    """Return a finding's means, with a row for each task and a column for each method, best first."""
    return finding.means[finding.comparison.methods].map(finding.measure.show).rename_axis("data")


def _rank_cells(finding: MeasureFinding) -> dict[str, str]:
    mean_ranks = finding.comparison.mean_ranks
    letters = group_letters(finding.comparison)
    return {method: f"{mean_ranks[method]:.2f} {letters[method]}" for method in letters}


def _own_lengths(curves: Curves) -> dict[str, str]:
    """Return the length of each method's shortest and longest rules, as medians over the tasks."""
    lengths = curves.points.groupby(["method", "task", "budget"])["length"].mean()
    extremes = lengths.groupby(["method", "task"]).agg(["min", "max"])
    typical = extremes.groupby("method").median()
    cells = {}
    for method, ends in typical.iterrows():
        cells[method] = " to ".join(dict.fromkeys(f"{end:,.0f}" for end in ends))
    return cells
