"""The search within a length: every allowed form at every length of a curve, and then a choice among them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.splitting import stratified_parts
from rulelens._core.threads import in_threads
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.blending import blends_mislead
from rulelens.extractors.distill.choice import Found, HeldBack, Tested, curve_of, curve_point
from rulelens.extractors.distill.material import FormSearch, Material
from rulelens.extractors.distill.nested.annealing import Limits
from rulelens.extractors.distill.nested.finishing import Finisher, with_plain_last_tests
from rulelens.extractors.distill.nested.program import LIST, NESTED, TREE
from rulelens.extractors.distill.nested.search import NestedSearch
from rulelens.extractors.distill.numbers.extremes import extreme_rows
from rulelens.extractors.distill.numbers.formula_tree import FormulaTreeSearch, TreeLimits
from rulelens.extractors.distill.numbers.points import AdditiveFinder, PointsFinder
from rulelens.extractors.distill.queries import Queries, QuerySource
from rulelens.extractors.distill.score.search import ScoreFinder
from rulelens.extractors.distill.words.mentions import MentionSearch
from rulelens.extractors.distill.words.word_lists import WordListSearch
from rulelens.networks.problem import Problem
from rulelens.rules.graph import Graph

_PROGRAM_FORMS = {"list": LIST, "tree": TREE, "nested": NESTED}
_QUERY_TIME_SHARE = 0.25
_PILOT_TIME_SHARE = 0.4  # Of the time for the queries.
_SEARCH_TIME_SHARE = 0.75  # Of the time left after the queries. The rest is for the last fit, and for the curve.


class Request(NamedTuple):
    """What the user asked for."""

    forms: tuple[str, ...]
    """Out of "words", "mentions", "score", "additive", "nested", "tree" and "list". One may be named twice. The first
    two get the most work."""
    max_length: int
    max_rules: int | None
    max_conditions: int | None
    max_terms: int | None
    chooses_size: bool
    """Whether to return the shortest rules that are good enough, and not the most faithful."""
    target_fidelity: float | None
    effort: float
    shows_curve: bool
    """Whether to go on to the lengths that have no chance of being chosen."""


def find_short_rules(source: QuerySource, request: Request, rng: np.random.Generator, deadline: Deadline) -> Found:
    """Fit candidates on most rows, choose one on the others, and fit it again on all."""
    problem = source.problem
    fitted, held = _split(problem, rng)
    wanted = _query_count(source, request)
    drawing = deadline.share(_QUERY_TIME_SHARE)
    is_worth_blending = wanted > tuning.MIN_BLENDING_FACTOR * len(fitted) and problem.queries_left > 0
    blend = is_worth_blending and not blends_mislead(source, rng, drawing.share(_PILOT_TIME_SHARE))
    wanted = min(wanted, len(fitted) + problem.queries_left * (1 - 1 / tuning.PARTS))
    # A slow model's time goes to the two parts as its queries do.
    fitted_chunks = source.draw_chunks(fitted, wanted, blend, drawing.share(1 - 1 / tuning.PARTS))
    fitted_chunks[0] = fitted_chunks[0].led_by(source.extremes)
    held_queries = source.draw(held, wanted / (tuning.PARTS - 1), blend, drawing)
    all_queries = Queries.joined([held_queries, *fitted_chunks])
    del fitted_chunks  # On text they are large, and the fitted queries can be a view of the joined ones.
    _, fitted_queries = all_queries.split(len(all_queries.labels) - len(held_queries.labels))

    material = Material(source, fitted, fitted_queries, blend)
    query_worth = tuning.HELD_BACK_TEXT_QUERY_WORTH if source.space.is_text else tuning.HELD_BACK_QUERY_WORTH
    held_back = HeldBack(source, held, held_queries, query_worth)
    if is_worth_blending and not blend and not request.chooses_size:
        blends = source.draw(held, tuning.TIE_BREAKING_QUERIES, True, drawing)
        held_back = HeldBack(source, held, blends, tuning.TIE_BREAKING_WORTH)
    searching = deadline.share(_SEARCH_TIME_SHARE)
    longest = _test_longest(material, held_back, request, rng, searching.share(tuning.MAIN_TIME_SHARE))
    shortener = _Shortener(held_back, request, min(longest, key=lambda each: each.error))
    chains = in_threads(lambda first: shortener.contenders(first, searching), longest)
    tested = list(chain.from_iterable(chains))
    chosen = _choose(tested, held_back, request, len(problem))

    graph = chosen.candidate.graph
    # A target's fidelity was measured for the very rules that were chosen, so those are kept.
    if request.target_fidelity is None and not deadline.passed and chosen.point.length > 0:
        material = Material(source, problem, all_queries, blend, end=material)
        refitted = chosen.candidate.search.refit(chosen.candidate, chosen.point.length, material, deadline)
        graph = min(refitted, graph, key=lambda each: (material.queries.errors(each), tuning.READING_EFFORT[each.form]))
    graph = source.space.widen_graph(_arranged(graph, material))
    if held is problem:
        return Found(graph, [], None, source.query_count)
    if request.shows_curve:
        tested += chain.from_iterable(in_threads(lambda each: list(shortener.below(each[-1], deadline)), chains))
    point = curve_point(graph, chosen.point.fidelity)
    others = [each for each in tested if each is not chosen]
    return Found(graph, curve_of(others, point), point, source.query_count)


def _arranged(graph: Graph, material: Material) -> Graph:
    """Return rules in the order that is easiest to read. A score, or rules for a number, are so already."""
    if graph.score is not None or graph.gives_number:
        return graph
    finisher = Finisher(with_plain_last_tests(graph.steps()), material.queries, material.real, material.min_gain)
    finisher.sort_conditions()
    if not material.source.is_monotone:  # Another order could answer otherwise on rows that were not looked at.
        finisher.group_classes()
    return Graph.from_steps(finisher.steps())


def _split(problem: Problem, rng: np.random.Generator) -> tuple[Problem, Problem]:
    """Return the rows to fit on and the rows to hold back. If there are too few, both are the whole problem."""
    if len(problem) < tuning.MIN_ROWS_TO_HOLD_BACK:
        return problem, problem
    if len(problem) > tuning.MAX_REAL_ROWS:
        problem = problem.take(np.sort(rng.choice(len(problem), tuning.MAX_REAL_ROWS, replace=False)))
    parts = stratified_parts(problem.strata, tuning.PARTS, int(rng.integers(2**31)), copies=problem.copies)
    # A class with a single row is better learnt than tested, and so is an extreme number.
    is_held = (parts == 0) & (np.bincount(problem.strata)[problem.strata] > 1) & ~extreme_rows(problem)
    if not 0 < is_held.sum() <= len(problem) / 2:
        return problem, problem
    return problem.take(np.flatnonzero(~is_held)), problem.take(np.flatnonzero(is_held))


def _query_count(source: QuerySource, request: Request) -> float:
    wanted = min(tuning.BASE_QUERIES + tuning.QUERIES_PER_ROW * len(source.problem), tuning.MAX_QUERIES)
    if source.space.is_text:
        wanted = min(tuning.BASE_QUERIES + tuning.QUERIES_PER_TEXT * len(source.problem), tuning.MAX_TEXT_QUERIES)
    elif source.problem.gives_number:
        enough = max(tuning.NUMBER_QUERIES_PER_LENGTH * request.max_length, tuning.MIN_NUMBER_QUERIES)
        wanted = min(max(len(source.problem), enough), tuning.MAX_QUERIES)
    return min(wanted * request.effort**tuning.QUERY_EFFORT_POWER, source.max_count / 2)


def _test_longest(
    material: Material, held_back: HeldBack, request: Request, rng: np.random.Generator, deadline: Deadline
) -> list[Tested]:
    """Run the forms' searches side by side at the greatest length, and go on with those that have a chance."""
    own_rngs = rng.spawn(len(request.forms))
    starting = deadline.share(tuning.STARTING_TIME_SHARE)
    places = range(len(request.forms))

    def start(place: int) -> Tested:
        search = _search_for(place, material, request, own_rngs[place])
        # A search that waits for a thread must still find time left.
        return held_back.test(search.longest(starting.share(1 / (len(places) - place))))

    started = in_threads(start, places)
    best = min(started, key=lambda each: each.error)

    def go_on(place: int) -> Tested:
        first = started[place]
        is_out_of_reach = first.error * (1 - tuning.AVOIDABLE_ERROR) > best.error
        if request.chooses_size and is_out_of_reach and held_back.is_clearly_worse(first, best):
            return first
        improved = first.candidate.search.improved(first.candidate, deadline.share(1 / (len(places) - place)))
        return first if improved is first.candidate else held_back.test(improved)

    return in_threads(go_on, places)


class _Shortener(NamedTuple):
    """Shortens candidates step by step. ``best`` is the most faithful of the forms' longest."""

    held_back: HeldBack
    request: Request
    best: Tested

    def contenders(self, first: Tested, deadline: Deadline) -> list[Tested]:
        """Return a candidate and its shorter versions, as far as one of those may still be chosen."""
        tested = [first]
        shorter = self.below(first, deadline)
        while not self._is_hopeless(tested) and (following := next(shorter, None)):
            tested.append(following)
        return tested

    def below(self, last: Tested, deadline: Deadline) -> Iterator[Tested]:
        """Yield ever shorter versions of a candidate. Their lengths lie closer together where the choice may fall."""
        while last.point.length > 1 and not deadline.passed:
            is_close = self.request.chooses_size and (
                last.point.length <= tuning.DENSE_CURVE_LENGTH or not self._is_behind(last)
            )
            ratio = tuning.CHOOSING_RATIO if is_close else tuning.SHOWING_RATIO
            length = min(round(last.point.length / ratio), last.point.length - 1)
            last = self.held_back.test(last.candidate.search.shortened(last.candidate, length, deadline))
            yield last

    def _is_behind(self, tested: Tested) -> bool:
        return self.request.target_fidelity is None and self.held_back.is_clearly_worse(tested, self.best)

    def _is_hopeless(self, tested: list[Tested]) -> bool:
        """Tell whether a form's last lengths are all clearly worse than the best, so that shorter ones will be too."""
        last = tested[-tuning.HOPELESS_LENGTHS :]
        return len(last) == tuning.HOPELESS_LENGTHS and all(map(self._is_behind, last))


def _work(material: Material, request: Request, place: int) -> float:
    """Return the work for the form at this place of the request, which grows with the rows and with the length."""
    thousands = np.clip(len(material.source.problem) / 1000, *tuning.WORK_THOUSANDS)
    work = request.effort * tuning.WORK_PER_THOUSAND * thousands**tuning.WORK_ROW_POWER
    work *= np.clip(request.max_length / tuning.USUAL_LENGTH, 1, tuning.MAX_LENGTH_FACTOR) ** 0.5
    if place < 2:
        return float(work)
    return float(max(tuning.THIRD_FORM_WORK * work, request.effort * tuning.MIN_THIRD_FORM_WORK))


def _search_for(place: int, material: Material, request: Request, rng: np.random.Generator) -> FormSearch:
    form = request.forms[place]
    if material.source.problem.gives_number:
        return _number_search_for(form, material, request, rng)
    work = _work(material, request, place)
    if form == "words":
        return WordListSearch(material, request.max_length)
    if form == "mentions":
        max_rules = request.max_rules or request.max_length + 1
        return MentionSearch(material, request.max_length, max_rules, request.max_terms or request.max_length)
    if form == "score":
        stepwise = tuning.PLAIN_STEPWISE if request.chooses_size else tuning.STEPWISE
        return ScoreFinder(material, request.max_length, work, stepwise, rng)
    length = min(request.max_length, tuning.MAX_NESTED_LENGTH)
    if "mentions" in request.forms and not material.source.space.has_other_columns:
        length = min(length, tuning.MAX_WORD_CONJUNCTION_LENGTH)
    depth = min(request.max_conditions or tuning.MAX_CONDITIONS, tuning.MAX_CONDITIONS)
    if form == "nested" and request.chooses_size:
        depth = min(depth, tuning.READABLE_DEPTH + math.ceil(math.log2(len(material.classes))))
    limits = Limits(
        form=_PROGRAM_FORMS[form],
        length=length,
        rules=min(request.max_rules or length + 1, length + 1),
        depth=depth,
    )
    prunes_strictly = request.chooses_size or len(material.source.problem) >= tuning.STRICT_PRUNING_ROWS
    return NestedSearch(material, limits, work, prunes_strictly, rng)


def _number_search_for(form: str, material: Material, request: Request, rng: np.random.Generator) -> FormSearch:
    if form in ("score", "additive"):
        finder = PointsFinder if form == "score" else AdditiveFinder
        stepwise = tuning.PLAIN_NUMBER_STEPWISE if request.chooses_size else tuning.NUMBER_STEPWISE
        return finder(material, request.max_length, request.effort * tuning.NUMBER_WORK, stepwise, rng)
    limits = TreeLimits(
        is_list=form == "list",
        length=request.max_length,
        rules=min(request.max_rules or request.max_length + 1, request.max_length + 1),
        depth=request.max_conditions or tuning.MAX_FORMULA_TREE_DEPTH,
        terms=request.max_terms or tuning.FORMULA_TERMS,
    )
    return FormulaTreeSearch(material, limits, rng)


def _choose(tested: list[Tested], held_back: HeldBack, request: Request, row_count: int) -> Tested:
    if request.target_fidelity is not None:
        target = request.target_fidelity
        return min(tested, key=lambda each: (-min(each.point.fidelity, target), each.reading_effort, each.error))
    return held_back.shortest_good(tested, row_count) if request.chooses_size else held_back.most_faithful(tested)
