"""A finding in plain sentences."""

from collections.abc import Sequence
from itertools import groupby

from rulelens.experiment.analysis.studies import Finding

FOLD_CAVEAT = (
    "Folds are the blocks, as in the paper. Folds share training rows, so these p-values are too small; "
    "blocks=dataset does not have this fault."
)


def verdict(finding: Finding) -> list[str]:
    """Say who leads, and name every significant difference."""
    comparison = finding.comparison
    methods, positions = comparison.methods, comparison.positions
    leaders = [method for method in methods if positions[method] == positions.iloc[0]]
    if len(leaders) == len(methods):
        return ["All methods tie."]
    lead = f"{listed(leaders)} {'comes' if len(leaders) == 1 else 'come'} first"
    if not comparison.rejects:
        return [f"No difference is significant. {lead}, which may be chance."]
    if len(comparison.groups) == 1:
        return [f"The methods differ, but no single pair is far enough apart to say which. {lead}."]
    beaten = dict(
        zip(methods, (list(comparison.beats.columns[row]) for row in comparison.beats.to_numpy()), strict=True)
    )
    close = [method for method in methods[len(leaders) :] if not any(method in beaten[first] for first in leaders)]
    doubt = f", but {listed(close)} cannot be told from {'it' if len(leaders) == 1 else 'them'}" if close else ""
    sentences = [f"{lead}{doubt}."]
    for losers, same in groupby(methods, beaten.__getitem__):
        if losers:
            winners = list(same)
            verb = "is" if len(winners) == 1 else "are"
            is_tail = len(losers) > 5 and losers == methods[-len(losers) :]
            whom = f"{losers[0]} and the {len(losers) - 1} behind it" if is_tail else listed(losers)
            sentences.append(f"{listed(winners)} {verb} significantly better than {whom}.")
    return sentences


def evidence(finding: Finding) -> str:
    """Name the test, with its figures."""
    comparison, figures = finding.comparison, finding.comparison.statistics
    p = p_text(comparison.p_value, comparison.alpha)
    blocks, level = f"{comparison.block_count} {finding.unit}", f"at the {100 * comparison.alpha:g}% level"
    if comparison.test == "wilcoxon":
        return f"Wilcoxon signed-rank test on {blocks}: T = {figures['wilcoxon_t']:g}, {p}, judged {level}."
    if comparison.test == "corrected_t":
        return f"t-tests corrected for overlap on {blocks}, with Holm's correction: smallest {p}, judged {level}."
    return (
        f"Friedman test on {blocks}: χ² = {figures['chi_squared']:.2f}, Iman-Davenport F = "
        f"{figures['iman_davenport_f']:.2f}, {p}. Nemenyi critical difference {level}: "
        f"{figures['critical_difference']:.2f}."
    )


def p_text(p: float, alpha: float) -> str:
    """Print a p-value with enough digits to show on which side of the level it lies."""
    if p < 1e-4 <= alpha:
        return "p < 0.0001"
    rounded = (float(f"{p:.{digits}g}") for digits in range(2, 7))
    return f"p = {next((near for near in rounded if (near - alpha) * (p - alpha) > 0), p):g}"


def listed(names: Sequence[str]) -> str:
    """Join names as a sentence does."""
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
