"""What it cost to keep columns out of a set of rules."""

from typing import NamedTuple


class ExclusionCost(NamedTuple):
    """The fidelity of one method with and without ``exclude``, on the same rows, which neither fit has seen.

    Attributes
    ----------
    fidelity : float
        That of the rules that do without the excluded columns.
    unrestricted_fidelity : float
        That of the rules that may use every column.
    low, high : float
        A 95% confidence interval for `loss`.
    row_count : int
        The number of held-back rows.

    Examples
    --------
    >>> print(ExclusionCost(0.912, 0.95, 0.021, 0.055, 800).describe())  # doctest: +NORMALIZE_WHITESPACE
    That costs 3.8 points of fidelity (95% interval 2.1 to 5.5): 91.2% in place of 95.0%,
    on 800 held-back rows.
    """

    fidelity: float
    unrestricted_fidelity: float
    low: float
    high: float
    row_count: int

    @property
    def loss(self) -> float:
        """The fidelity that was given up. Chance can make it negative."""
        return self.unrestricted_fidelity - self.fidelity

    def describe(self, gives_number: bool = False) -> str:
        """State the cost in a sentence, which is to follow one that names the excluded columns.

        If the rules give a number, their fidelity is R², which is no percentage.
        """
        # With a whole interval below 0, the search did better without the columns, and no cost is left to state.
        is_gain = self.high < 0
        amount, low, high = (-self.loss, -self.high, -self.low) if is_gain else (self.loss, self.low, self.high)
        if gives_number:
            change = f"{amount:.3f} of R²"
            interval = f"{low:.3f} to {high:.3f}"
            fidelities = f"{self.fidelity:.3f} in place of {self.unrestricted_fidelity:.3f}"
        else:
            change = f"{100 * amount:.1f} points of fidelity"
            interval = f"{100 * low:.1f} to {100 * high:.1f}"
            fidelities = f"{self.fidelity:.1%} in place of {self.unrestricted_fidelity:.1%}"
        if is_gain:
            change = f"nothing, and even gains {change}"
        elif amount <= 0:
            change = "no fidelity that could be measured"
        return f"That costs {change} (95% interval {interval}): {fidelities}, on {self.row_count:,} held-back rows."
