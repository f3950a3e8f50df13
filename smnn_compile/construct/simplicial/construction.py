"""From rows and options to a simplicial-map net."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from smnn_compile.construct.curved.loss import answers
from smnn_compile.construct.curved.prune import calibrated
from smnn_compile.construct.curved.search import Trial, best_trial, finished
from smnn_compile.construct.problem import Construction, Examples, HeldOut, Problem, Rival
from smnn_compile.construct.simplicial import vertices
from smnn_compile.construct.simplicial.complexes import net_on
from smnn_compile.construct.simplicial.curved import curved_net
from smnn_compile.construct.simplicial.fit import search
from smnn_compile.construct.simplicial.fit.fitter import FitRequest
from smnn_compile.construct.simplicial.fit.margins import LabelledVertices
from smnn_compile.construct.simplicial.fit.privacy import off_the_rows
from smnn_compile.construct.simplicial.sizes import AUTO_DELAUNAY_FEATURES, AUTO_FILE_BYTES, Sizes
from smnn_compile.construct.training.rows import held_out_folds
from smnn_compile.construct.training.workers import side_by_side, without_blas_threads
from smnn_compile.errors import InputError
from smnn_compile.geometry.neighbours import distinct_rows
from smnn_compile.geometry.separation import Separation
from smnn_compile.geometry.space import Space
from smnn_compile.nets.curved.net import CurvedNet
from smnn_compile.nets.simplicial.net import KEPT_SHARE, SimplicialNet
from smnn_compile.rounding.floats import to_grid
from smnn_compile.verify.intervals.simplicial import expectations

NEARLY = 1e-6  # lets a radius of exactly KEPT_SHARE of the separation pass, despite rounding
# A table of this few rows is more likely a list of cases than a sample.
FEW_ROWS = 30
# A mesh up to this size is cheap enough to rebuild: to fit its scores, or to test it.
MOST_REBUILT_SIMPLICES = 20_000
LEFT_OUT_WORK = 3e8  # the multiply-adds to spend on that test
HOLDS_ROWS = "The vertices are all the rows. The file contains those rows."
ALL_ROWS = "with --vertices all, but the file would then hold the rows."


def construct(problem: Problem) -> Construction:
    space, k, options = problem.space, problem.k, problem.options
    X, y = problem.examples.X, problem.examples.y
    sizes = Sizes(space, k, options)
    # The paper's net has every row for a vertex.
    as_in_paper = (
        options.vertices == "auto" and sizes.must_triangulate and _keep_their_labels(problem)
    )
    if as_in_paper or options.vertices == "all":
        merged = vertices.with_majority_labels(to_grid(X, space.dtype), y, k)
        if not as_in_paper or _all_rows_are_few(sizes, len(merged[0])):
            net = net_on(merged, sizes, (X, y), _least_gap(space, problem.separation))
            keeps = not net.subdivided and _keep_their_labels(problem, KEPT_SHARE * (1 + NEARLY))
            return Construction(
                net, _facts(net, False), [HOLDS_ROWS], _left_out(net, sizes, problem), keeps
            )
    return _fitted(problem, replace(sizes, fitted=True))


@without_blas_threads()
def _fitted(problem: Problem, sizes: Sizes) -> Construction:
    space, examples = problem.space, problem.examples
    request = _request(sizes, examples)
    if problem.k == 1:
        only = LabelledVertices(space.centre[None], np.zeros(1, np.int64))
        return _from_fit(search.Fit(space, only, 0, None, rows_do_better=False), problem, sizes)
    straight = search.Search(space, examples, request)
    tasks: list[Callable[[], Trial | None]] = [straight.choose_metric]
    if not sizes.triangulates:
        tasks.append(partial(best_trial, problem))
    small = side_by_side(tasks)[-1]
    found = straight.fit(Rival(small.held_out, small.vertices) if small else None)
    del straight  # frees its copy of the rows
    if found is not None:
        return _from_fit(found, problem, sizes)
    assert small is not None
    return _with_corners(finished(problem, small))


def _from_fit(found: search.Fit, problem: Problem, sizes: Sizes) -> Construction:
    space, examples, k = problem.space, problem.examples, problem.k
    X, y = examples.X, examples.y
    if found.curves is not None:
        curved = curved_net(found, space, examples, k, problem.options.seed)
        if found.held_out:
            curved = calibrated(curved, examples, found.held_out)
        reasons = _advice(found, curved, problem)
        return _with_corners(Construction(curved, {}, reasons, found.held_out))
    points, labels = found.vertices
    points = off_the_rows(points, X, found.space.metric.scale, space.metric.scale)
    chosen = vertices.with_majority_labels(to_grid(points, space.dtype), labels, k)
    net = net_on(chosen, replace(sizes, space=found.space), (X, y))
    net = replace(net, retested=found.retested)
    # A table of one distinct row has nowhere else to put its vertex.
    is_the_row = not np.ptp(X, axis=0).any()
    facts = _facts(net, fitted=not is_the_row)
    return Construction(net, facts, _advice(found, net, problem), found.held_out)


def _advice(found: search.Fit, net: SimplicialNet | CurvedNet, problem: Problem) -> list[str]:
    X, y = problem.examples.X, problem.examples.y
    if found.rows_do_better:
        return [f"Clearly more held-out rows would be right {ALL_ROWS}"]
    if _lists_its_cases(X) and _loses_a_row(net, X, y) and _keep_their_labels(problem):
        return [f"If the table lists its cases exactly, each would be right {ALL_ROWS}"]
    return []


def _with_corners(built: Construction) -> Construction:
    """A curved net with a knot wherever its tolerance has a corner, and its facts."""
    net = built.net
    assert isinstance(net, CurvedNet)
    if percent := net.space.moves.percent:
        net = replace(net, curves=net.curves.cut_at_zero(percent.share > 0))
    facts = {"vertices": net.vertices, "fitted": True, "complex": "witness"}
    return built._replace(net=net, facts=facts | {"curves": len(net.curves.start)})


def _keep_their_labels(problem: Problem, share: float = 1.0) -> bool:
    space, X, y = problem.space, problem.examples.X, problem.examples.y
    return vertices.keep_their_labels(space, X, y, problem.separation, space.radius / share)


def _left_out(net: SimplicialNet, sizes: Sizes, problem: Problem) -> HeldOut | None:
    """What the same net answers for some rows, without their groups among its vertices."""
    X, y, space = problem.examples.X, problem.examples.y, net.space
    rng = np.random.default_rng(problem.options.seed)
    held = rng.permutation(np.flatnonzero(held_out_folds(problem.examples, rng) == 0))
    held = held[: max(int(LEFT_OUT_WORK / net.vertices.size), 100)][:1000]
    if not len(held):
        return None
    rest = ~np.isin(problem.examples.groups, problem.examples.groups[held])
    others = vertices.with_majority_labels(to_grid(X[rest], space.dtype), y[rest], net.k)
    if net.mesh is not None and len(net.mesh.simplices) <= MOST_REBUILT_SIMPLICES:
        without = net_on(others, sizes, (X, y))
    else:
        # The band decides nearly every answer, and it needs no complex.
        without = SimplicialNet(space, net.k, *others, tau=2.0)
    expected = expectations(without)(without.space.place(X[held]))
    return HeldOut(held, expected.probabilities.argmax(axis=1))


def _least_gap(space: Space, separation: Separation | None) -> float:
    """The Euclidean gap between the classes that the separation implies, which spares a search."""
    if separation is None or not separation.exact:
        return 0.0
    shortest = (space.moves.units * space.weights).min() / (space.d**0.5 if space.norm == 1 else 1)
    return float(separation.distance * shortest)


def _all_rows_are_few(sizes: Sizes, points: int) -> bool:
    if sizes.space.d > AUTO_DELAUNAY_FEATURES:
        # A triangulation here holds so few vertices that the user should choose them knowingly.
        sizes.require_room(points)
    return sizes.file_bytes(points) <= AUTO_FILE_BYTES


def _lists_its_cases(X: np.ndarray) -> bool:
    """Whether the rows are few, or fill most of the lattice of their columns' values."""
    cases = 1
    for column in X.T:
        cases *= len(np.unique(column))
        if cases > 2 * len(X):
            return len(X) <= FEW_ROWS
    return 2 * len(distinct_rows(X)[0]) >= cases


def _loses_a_row(net: SimplicialNet | CurvedNet, X: np.ndarray, y: np.ndarray) -> bool:
    some = slice(None, None, len(X) // 2000 + 1)
    if isinstance(net, CurvedNet):
        return bool((answers(net, X[some]) != y[some]).any())
    expected = expectations(net)(net.space.place(X[some]))
    return bool((expected.probabilities.argmax(axis=1) != y[some]).any())


def _request(sizes: Sizes, examples: Examples) -> FitRequest:
    space, options, k = sizes.space, sizes.options, sizes.k
    count = None if isinstance(options.vertices, str) else int(options.vertices)
    if count is not None and count < k:
        raise InputError(
            f"--vertices {count} is fewer than the {k} classes, and each class needs a vertex. "
            f"Use at least {k}, or --vertices fit."
        )
    sizes.require_room(min(count or k, len(examples.y)))
    # The scores are fitted too, where triangulating again and again is cheap enough.
    triangulated = sizes.triangulates and space.d > 1 and options.complex != "subdivided"
    triangulated &= sizes.simplices(count or k) <= MOST_REBUILT_SIMPLICES
    return FitRequest(
        count=count,
        most=sizes.most_fitted(len(examples.y)),
        witness=not sizes.triangulates,
        triangulated=triangulated,
        seed=options.seed,
        effort=options.effort,
        curves=options.complex == "auto" and not sizes.triangulates,
    )


def _facts(net: SimplicialNet, fitted: bool) -> dict[str, Any]:
    facts: dict[str, Any] = {"vertices": len(net.vertices), "fitted": fitted}
    if net.mesh is None:
        scores = {"sharpness": net.sharpness} if net.sharpness else {"tau": net.tau}
        return facts | {"complex": "witness"} | scores
    name = "subdivided" if net.subdivided else "delaunay"
    return facts | {"complex": name, "form": net.form, "simplices": len(net.mesh.simplices)}
