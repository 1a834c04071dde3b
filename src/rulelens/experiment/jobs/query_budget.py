"""One budget of queries for a whole job, shared out among its fits."""

import math

from rulelens.networks.base import Network
from rulelens.networks.text import TextNetwork

# The share that goes to the fit on all rows, whose rules are the ones that are saved. The folds divide the rest.
_FINAL_FIT_SHARE = 0.5


class QueryBudget:
    """Gives each of a job's networks its part of the queries, and counts those that were made.

    The parts are fixed beforehand, so that one fit's rules do not depend on what another has left over.

    Parameters
    ----------
    network : Network
        The model, after it has answered the job's own rows.
    fold_count : int
        The number of folds in which rules are fitted.
    has_final_fit : bool
        Whether rules are also fitted on all rows.

    Attributes
    ----------
    limit : int or None
        The most queries for the whole job, its own rows included.
    """

    def __init__(self, network: Network, fold_count: int, has_final_fit: bool) -> None:
        self.limit = network.output.max_queries
        self._text_model = network.model if isinstance(network, TextNetwork) else None
        self._spare = network.queries_left
        self._final_share = _FINAL_FIT_SHARE if has_final_fit else 0
        self._fold_count = fold_count
        self._grants: list[tuple[Network, int]] = []

    def grant(self, network: Network, is_final_fit: bool) -> None:
        """Set the `Network.queries_left` of one fit's network."""
        if self.limit is None:
            return
        share = self._final_share if is_final_fit else (1 - self._final_share) / self._fold_count
        count = math.floor(share * self._spare)
        network.queries_left = count
        network.output = network.output._replace(max_queries=self.limit)
        self._grants.append((network, count))

    @property
    def used(self) -> int | None:
        """How many rows or texts the model has been asked about. They are counted only if there is a limit."""
        if self.limit is None:
            return None
        if self._text_model is not None:
            return self._text_model.asked
        by_fits = sum(count - network.queries_left for network, count in self._grants)
        return int(self.limit - self._spare + by_fits)
