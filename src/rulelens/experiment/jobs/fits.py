"""The fits of one job: that on all rows, and one for each fold. They need no store, and do not wait for MLflow."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from rulelens._core.forks import fork_count, in_forks
from rulelens._core.progress import progress
from rulelens.errors import InputError, NotApplicableError
from rulelens.evaluation.reliance import Reliance
from rulelens.experiment.jobs.context import Fold, JobContext
from rulelens.experiment.jobs.cross_validation import FoldScore, score
from rulelens.experiment.jobs.review import check_named_columns, find_reliance, for_fitting
from rulelens.extractors import METHODS, method_class
from rulelens.extractors.base import Extractor
from rulelens.ruleset import RuleSet


class FinalFit(NamedTuple):
    """The rules that were fitted on all rows.

    Attributes
    ----------
    rules : RuleSet
        The rules.
    reliance : Reliance
        What the decisions of the network and of the rules depend on.
    network_file : Path or None
        The network, if the job trained it.
    """

    rules: RuleSet
    reliance: Reliance
    network_file: Path | None


# A fold's index with its score, or None with the fit on all rows.
_Result = tuple[int | None, FoldScore | FinalFit]


class Fits(ExitStack):
    """Does a job's fits, side by side where that is safe. The end of its ``with`` block stops those that still run.

    Parameters
    ----------
    context : JobContext
        The job and its data.
    show : callable, optional
        Is given the rules of all rows as soon as they exist, while the folds may still be at work.
    """

    def __init__(self, context: JobContext, show: Callable[[RuleSet], object] = lambda rules: None) -> None:
        super().__init__()
        self.context = context
        self._show = show
        job = context.job
        self._indices: list[int | None] = [None, *range(job.folds)] if job.final_fit else [*range(job.folds)]
        self._results: Iterator[_Result] | None = None

    def start_early(self) -> None:
        """Start the fits without asking the store, if the job is surely or most likely not in it."""
        context = self.context
        # A job that is refused here is refused again by `finish`, and the store then records that.
        with suppress(InputError):
            if context.given is None and (context.job.force or not context.has_cached_network):
                self._start()

    def finish(self) -> tuple[list[FoldScore], FinalFit | None]:
        """Return the score of each fold, and the fit on all rows if the job has one."""
        final_fit = None
        score_of_fold = {}
        results = self._results or self._start()
        with progress(self.context.job.title, len(self._indices), "fit") as bar:
            for index, result in results:
                if isinstance(result, FinalFit):
                    final_fit = result
                    with bar.external_write_mode():
                        self._show(result.rules)
                else:
                    score_of_fold[index] = result
                bar.update()
        return [score_of_fold[index] for index in range(self.context.job.folds)], final_fit

    def _start(self) -> Iterator[_Result]:
        """Return the results as they come. Without forks, each fit is done only when its result is asked for."""
        context = self.context
        extractor = context.job.make_extractor()
        _refuse_unfit(extractor, context)
        check_named_columns(context, [extractor])
        # Too few rows for the folds are refused before any rules are shown.
        _ = context.splits

        count = fork_count(len(self._indices), context.fit_bytes) if context.may_fork([extractor]) else 1
        if count == 1:
            self._results = ((index, self._fit(fold)) for index, fold in context.each_fold(self._indices))
        else:
            self._results = self.enter_context(in_forks(self._fit_at, self._indices, count))
        return self._results

    def _fit_at(self, index: int | None) -> FoldScore | FinalFit:
        return self._fit(self.context.fold(index))

    def _fit(self, fold: Fold) -> FoldScore | FinalFit:
        job = self.context.job
        if fold.validation is not None:
            return score(job, fold)
        rules = job.make_extractor().fit_problem(for_fitting(fold.train)).rules_
        return FinalFit(rules, find_reliance(self.context, rules, fold.train), fold.file)


def _refuse_unfit(extractor: Extractor, context: JobContext) -> None:
    """Refuse, before any network is trained, a method that cannot take the job's weights or its number."""
    if context.loaded.weights is not None and not extractor.takes_weights:
        raise NotApplicableError(f"{extractor.name} cannot take --weight; use another method, or --drop that column")
    if context.gives_number and not extractor.takes_numbers:
        fitting = ", ".join(method for method in METHODS if method_class(method).takes_numbers)
        raise NotApplicableError(
            f"{extractor.name} gives only classes, but the model predicts a number. These methods fit: {fitting}"
        )
