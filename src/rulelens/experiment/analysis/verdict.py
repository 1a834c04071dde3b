"""The outcome of a comparison in plain sentences."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rulelens._core.decimals import rounded
from rulelens.errors import counted
from rulelens.evaluation.significance import Comparison
from rulelens.experiment.analysis.studies import EqualLength, MeasureFinding, Study
from rulelens.exports.wording import joined_names

# If a method beats more than this many, and they are the last ones, a sentence counts them and does not name them.
_MAX_NAMED_LOSERS = 5

# A p-value below this one is printed only as being below it.
_SMALLEST_PRINTED_P = 0.0001
# The numbers of significant digits with which a p-value may be printed.
_P_VALUE_DIGITS = range(2, 7)


def conclusion(study: Study) -> str:
    """Return what a reader should take from a study: who comes first, by how much, and how sure that is."""
    if study.equal_length:
        return " ".join(_conclusion_at_equal_length(study.equal_length))
    if not study.findings:
        return "There is nothing to compare."
    finding = study.findings[0]
    return f"On {finding.measure.name}, with each method at its own size: {verdict(finding)[0]}"


def _conclusion_at_equal_length(equal_length: EqualLength) -> Iterator[str]:
    finding = equal_length.finding
    comparison = finding.comparison
    leaders = _leaders(comparison)
    others = comparison.methods[len(leaders) :]
    areas = finding.means.mean()
    # One large lead can give the best mean to a method that is behind more often.
    is_best = finding.measure.is_best(areas.to_frame().T)
    basis = "" if is_best[leaders].all(axis=None) else " by rank"
    if not others:
        yield f"At equal length, all methods tie{basis}."
        return

    yield f"At equal length, {_come_first(leaders)}{basis}."
    figures = [f"{finding.measure.quote(areas[method])} for {method}" for method in (*leaders, others[0])]
    yield f"Held-out fidelity {equal_length.curves.span_text} is {joined_names(figures)}, which comes next."
    if len(leaders) == 1 and len(finding.means) > 1:
        tasks = counted(len(finding.means), equal_length.curves.task_noun)
        win_count = finding.measure.is_best(finding.means)[leaders[0]].sum()
        yield f"{leaders[0]} is best, alone or tied, on {win_count} of {tasks}."

    rivals = _rivals(comparison, leaders)
    if not rivals:
        yield "The lead over every other method is significant."
    elif rivals == others:
        yield "The lead is not significant, so it may be chance."
    else:
        beaten = [method for method in others if method not in rivals]
        yield f"The lead is significant over {joined_names(beaten)}, but not over {joined_names(rivals, 'or')}."


def verdict(finding: MeasureFinding) -> list[str]:
    """Return sentences that say which method comes first, and that name every significant difference."""
    comparison = finding.comparison
    leaders = _leaders(comparison)
    if len(leaders) == len(comparison.methods):
        return ["All methods tie."]

    lead = _come_first(leaders)
    if not comparison.rejects:
        return [f"No difference is significant. {lead}, which may be chance."]
    if len(comparison.groups) == 1:
        return [f"The methods differ significantly as a whole, but no single pair does. {lead}."]

    runners_up = _rivals(comparison, leaders)
    if runners_up:
        lead += f", but {_to_be(leaders)} not significantly better than {joined_names(runners_up, 'or')}"
    return [f"{lead}.", *_significant_wins(comparison)]


def evidence(finding: MeasureFinding) -> str:
    """Return a sentence that names the test and gives its statistics."""
    comparison = finding.comparison
    statistics = comparison.statistics
    p_value = p_text(comparison.p_value, comparison.alpha)
    blocks = f"{comparison.block_count} {finding.block_noun}"
    level = f"at the {100 * comparison.alpha:g}% level"
    if comparison.test == "wilcoxon":
        return f"Wilcoxon signed-rank test on {blocks}: T = {statistics['wilcoxon_t']:g}, {p_value}, judged {level}."
    if comparison.test == "corrected_t":
        return f"t-tests corrected for overlap on {blocks}, with Holm's correction: smallest {p_value}, judged {level}."
    return (
        f"Friedman test on {blocks}: χ² = {statistics['chi_squared']:.2f}, "
        f"Iman-Davenport F = {statistics['iman_davenport_f']:.2f}, {p_value}. "
        f"Nemenyi critical difference {level}: {statistics['critical_difference']:.2f}."
    )


def p_text(p_value: float, alpha: float) -> str:
    """Print a p-value with enough digits to show on which side of the level ``alpha`` it lies.

    Examples
    --------
    >>> p_text(0.0741, alpha=0.05), p_text(0.04996, alpha=0.05)
    ('p = 0.074', 'p = 0.04996')
    """
    if p_value < _SMALLEST_PRINTED_P <= alpha:
        return f"p < {_SMALLEST_PRINTED_P}"
    for digits in _P_VALUE_DIGITS:
        shown = rounded(p_value, digits)
        both_below = shown < alpha and p_value < alpha
        both_above = shown > alpha and p_value > alpha
        if both_below or both_above:
            return f"p = {shown:g}"
    return f"p = {p_value:g}"


def _leaders(comparison: Comparison) -> list[str]:
    best_position = comparison.positions.iloc[0]
    return [method for method in comparison.methods if comparison.positions[method] == best_position]


def _rivals(comparison: Comparison, leaders: list[str]) -> list[str]:
    """Return the other methods that no leader beats significantly."""
    is_beaten = comparison.beats.loc[leaders].any()
    return [method for method in comparison.methods[len(leaders) :] if not is_beaten[method]]


def _come_first(leaders: Sequence[str]) -> str:
    return f"{leaders[0]} comes first" if len(leaders) == 1 else f"{joined_names(leaders)} come first"


def _significant_wins(comparison: Comparison) -> Iterator[str]:
    """Yield a sentence for each run of neighbouring methods that beat the same others."""
    methods = comparison.methods
    beats = comparison.beats
    losers_by_method = {method: list(beats.columns[row]) for method, row in zip(methods, beats.to_numpy(), strict=True)}
    for losers, neighbours in groupby(methods, key=lambda method: losers_by_method[method]):
        if not losers:
            continue
        winners = list(neighbours)
        if len(losers) > _MAX_NAMED_LOSERS and losers == methods[-len(losers) :]:
            losers_text = f"{losers[0]} and the {len(losers) - 1} methods that come after it"
        else:
            losers_text = joined_names(losers)
        yield f"{joined_names(winners)} {_to_be(winners)} significantly better than {losers_text}."


def _to_be(subjects: Sequence[str]) -> str:
    return "is" if len(subjects) == 1 else "are"
