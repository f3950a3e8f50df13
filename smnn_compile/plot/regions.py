"""A model's class regions and band, drawn from its file's own answers."""

import itertools
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from smnn_compile import data
from smnn_compile.display import listing, printable
from smnn_compile.errors import InputError
from smnn_compile.geometry import norms
from smnn_compile.geometry.space import Space
from smnn_compile.nets.net import Skeleton
from smnn_compile.plot import figures, planes
from smnn_compile.plot.planes import Plane
from smnn_compile.targets.running import Runner

MOST_POINTS = 4000
MOST_TRIANGLES = 20_000
MOST_NAMED = 15
# A slice's axes are easier to read, so a tilted plane must show this much more of the rows.
TILT_COST = 0.03
UNKNOWN_COLOUR = (0.86, 0.86, 0.86)


class Subject(NamedTuple):
    space: Space
    run: Runner
    metadata: Mapping[str, Any]
    skeleton: Skeleton | None


def draw(
    model: Subject,
    path: Path,
    X: np.ndarray | None,
    y: np.ndarray | None,
    axes: Sequence[str],
) -> None:
    """`y` holds class numbers, with k for a row whose class is not known."""
    space, net, facts = model.space, model.skeleton, model.metadata
    k = len(facts["classes"]) - 1
    if X is None and net and not facts["fitted"]:
        X, y = space.decode(net.vertices), net.labels
    X = np.empty((0, space.inputs)) if X is None else X
    y = np.full(len(X), k) if y is None else y
    usable = np.flatnonzero(np.isfinite(space.encode(X)).all(axis=1))
    shown = np.random.default_rng(0).permutation(usable)[:MOST_POINTS]
    X, y = X[shown].astype(float), y[shown]
    X[np.isinf(X)] = np.nan  # in an unused column

    guides = X if len(X) else _stand_ins(model)
    plane, shows = _plane(model, guides, axes)
    ball = _ball(model, plane)
    extent = _extent(model, plane, guides, ball, framed=len(X) > 0 or space.inputs > 2)
    palette = np.vstack([figures.colours(k), UNKNOWN_COLOUR])
    label, confidence = _answers(model, plane, extent)
    strength = np.where(label == k, 1, 0.12 + 0.26 * confidence)[:, :, None]

    words = [*facts["classes"], *facts["features"], *itertools.chain(*_categories(model).values())]
    with figures.drawing(path, (7.4, 5.2 if space.inputs > 1 else 2.2), words) as figure:
        plot = figure.subplots()
        plot.imshow(
            1 - strength * (1 - palette[label]),
            origin="lower",
            extent=extent.ravel(),
            aspect="auto",
        )
        if (
            net
            and space.d == len(plane.columns) == 2
            and sorted(plane.columns) == space.source[~space.indicators].tolist()
        ):
            features = space.source.searchsorted(plane.columns).tolist()
            _draw_complex(plot, net, features, palette, fitted=facts["fitted"])
        palette[k] = 0.4
        places = _spread_out(space, plane, plane.places(X))
        placed = ~np.isnan(places).any(axis=1)
        places, y = places[placed], y[placed]
        size = 16 if len(X) < 600 else 4
        plot.scatter(*places.T, size, palette[y], edgecolors="white", lw=size / 40, zorder=3)
        palette[k] = UNKNOWN_COLOUR
        named = [*range(min(k, MOST_NAMED)), k]
        handles = [plot.fill([], [], color=palette[c])[0] for c in named]
        names = [_short(facts["classes"][c]) for c in named]
        if ball.any():
            handles.append(_draw_ball(plot, ball, extent, places))
            tolerance = "largest tolerance" if space.moves.percent else "tolerance"
            names.append(tolerance if "tolerance" in facts else f"radius {space.radius:g}")
        if ends := _draw_ranges(plot, space, plane, extent):
            handles.append(ends[0])
            names.append("end of a range")
        # Labels are set afterwards, as a legend may skip one that starts with an underscore.
        legend = plot.legend(
            handles, ["."] * len(names), loc=2, bbox_to_anchor=(1, 1), frameon=False
        )
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(name)
        _label_axes(plot, model, plane, extent)
        if space.inputs > 2:
            plot.set_title(_caption(model, plane, shows if len(X) else None), size=9, loc="left")


def _stand_ins(model: Subject) -> np.ndarray:
    """Points to steer by where there are no rows: a cloud about the vertices, or the centre."""
    space, net = model.space, model.skeleton
    rng, count = np.random.default_rng(0), 1000
    Z = rng.normal(0, space.reach / (12 if net else 4) / space.d**0.5, (count, space.d))
    if net:
        Z += space.place(rng.choice(net.vertices, count))
    return space.decode(space.rows_at(Z))


def _plane(model: Subject, X: np.ndarray, axes: Sequence[str]) -> tuple[Plane, float]:
    """The plane, and how truly it shows the rows: the share that get their own answer at their
    place on it, with each answer counting alike."""
    space, features = model.space, model.metadata["features"]
    answers, k = model.run(X)["label"], len(model.metadata["classes"]) - 1
    counted = answers < k if (answers < k).any() else answers == k
    X, answers = X[counted], answers[counted]
    columns = [j for key in axes for j in data.feature_numbers(features, key, "--axes")]
    if axes and not len(set(columns)) == len(columns) == min(2, len(features)):
        raise InputError("--axes takes two different features, such as --axes 1,2.")
    if axes or len(features) <= 2:
        options = [planes.sliced(planes.typical_row(space, X), columns or range(len(features)))]
    else:
        options = planes.candidates(space, X, answers)
        options = planes.with_other_categories(options, space, X, answers)

    def shows(plane: Plane) -> float:
        same = model.run(plane.rows(plane.places(X), space))["label"] == answers
        return float(np.average(same, weights=1 / np.bincount(answers)[answers]))

    def merit(rated: tuple[Plane, float]) -> float:
        plane, shown = rated
        return shown if plane.columns else shown - TILT_COST

    return max(((plane, shows(plane)) for plane in options), key=merit)


def _ball(model: Subject, plane: Plane) -> np.ndarray:
    """[n, 2]: where the plane cuts a ball of the promise. An exact axis flattens it."""
    space, angles = model.space, np.linspace(0, 2 * np.pi, 97)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    # A tolerance's box holds the readings of one input, so it reaches half the radius.
    radius = space.radius / (2 if "tolerance" in model.metadata else 1)
    units = space.by_column(space.moves.units, 0)
    if plane.columns:
        half = np.append(radius * units[list(plane.columns)], 0.08 * (radius > 0))[:2]
        return np.asarray(half * circle / norms.length(circle, space.norm)[:, None])
    if plane.directions[:, units == 0].any():
        return 0 * circle
    lengths = norms.length(circle @ plane.directions[:, units > 0] / units[units > 0], space.norm)
    return np.asarray(radius * circle / lengths[:, None])


def _extent(
    model: Subject, plane: Plane, X: np.ndarray, ball: np.ndarray, framed: bool
) -> np.ndarray:
    """[2, 2]: the ends of the two axes. If `framed`, they are set by the rows."""
    space, places = model.space, plane.places(X)
    least = (3 if "tolerance" in model.metadata else 1.5) * ball.max(axis=0)
    if not plane.columns:
        # Tilted axes have no ends of their own, so a few far rows should not set the scale.
        low, high = np.quantile(places, [0.005, 0.995], axis=0)
        half = np.maximum(0.65 * (high - low), np.maximum(least, 0.5))
        return np.column_stack([(low + high) / 2 - half, (low + high) / 2 + half])
    ends = np.array([[-1.0, 1.0]] * 2)
    for axis, j in enumerate(plane.columns):
        if words := _categories(model).get(model.metadata["features"][j]):
            ends[axis] = -0.5, len(words) - 0.5
            continue
        middle = space.by_column(space.centre, space.columns.fill if space.columns else 0)[j]
        weight, bounds = space.by_column(space.weights, 1)[j], [end[j] for end in space.column_ends]
        half, values = space.reach / 2 / weight, X[~np.isnan(X[:, j]), j]
        if framed and len(values):
            middle, half = (values.min() + values.max()) / 2, 0.6 * np.ptp(values) or half
        half = max(half, least[axis])
        # Take in the ends of the range, unless that would leave the rows too small to see.
        wide = np.add(bounds, [-half / 10, half / 10])
        ends[axis] = np.where(abs(wide - middle) < 2.5 * half, wide, [middle - half, middle + half])
    return ends


def _answers(model: Subject, plane: Plane, extent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The label and its probability at the middle of each pixel."""
    cost = model.metadata["row_bytes"] * (model.space.d + 40)
    pixels = int(np.clip(np.sqrt(2e11 / cost), 120, 600))
    shares = (np.arange(pixels) + 0.5) / pixels
    across, up = (low + (high - low) * shares for low, high in extent)
    lines = []
    for height in up if model.space.inputs > 1 else up[:1]:
        places = np.column_stack([across, np.full(pixels, height)])
        outputs = model.run(plane.rows(places, model.space))
        lines.append((outputs["label"], outputs["probabilities"].max(axis=1)))
    label, confidence = (np.array(part) for part in zip(*lines, strict=True))
    return label, confidence


def _spread_out(space: Space, plane: Plane, places: np.ndarray) -> np.ndarray:
    """The places, strewn across their category's strip so that they show."""
    strewn = np.append(planes.categorical(space)[list(plane.columns)], [0, 0])[:2]
    return np.asarray(places + strewn * np.random.default_rng(0).uniform(-0.3, 0.3, places.shape))


def _draw_complex(
    plot: Any, net: Skeleton, columns: list[int], palette: np.ndarray, fitted: bool
) -> None:
    if net.mesh is not None and len(net.mesh.simplices) <= MOST_TRIANGLES:
        plot.triplot(
            *net.mesh.points[:, columns].T, net.mesh.simplices, color="0.3", lw=0.3, alpha=0.5
        )
    if fitted:
        places = net.vertices[:, columns].T
        plot.scatter(
            *places, 40, palette[net.labels], marker="D", edgecolors="black", lw=0.7, zorder=4
        )


def _draw_ball(plot: Any, ball: np.ndarray, extent: np.ndarray, places: np.ndarray) -> Any:
    """In the corner farthest from any row."""
    sides = np.ptp(extent, axis=1)
    corners = itertools.product(*extent + np.outer(ball.max(axis=0) + 0.02 * sides, [1, -1]))
    middle = max(corners, key=lambda c: norms.length((places - c) / sides, 2).min(initial=9))
    plot.plot(*middle, "+", color="black", ms=4, zorder=6)
    return plot.fill(*(middle + ball).T, fc="white", ec="black", lw=1, alpha=0.85, zorder=5)[0]


def _draw_ranges(plot: Any, space: Space, plane: Plane, extent: np.ndarray) -> list[Any]:
    """A line at each end of a range that is in view."""
    lines = zip((plot.axvline, plot.axhline), plane.columns, extent, strict=False)
    return [
        line(end, color="black", ls="--", lw=1, zorder=2)
        for line, j, (low, high) in lines
        for end in (ends[j] for ends in space.column_ends)
        if low <= end <= high
    ]


def _label_axes(plot: Any, model: Subject, plane: Plane, extent: np.ndarray) -> None:
    space, columns = model.space, list(plane.columns)
    plot.set(xlim=extent[0], ylim=extent[1])
    if plane.names:
        plot.set(xlabel=plane.names[0], ylabel=plane.names[1])
        return
    for axis, j in zip((plot.xaxis, plot.yaxis), columns, strict=False):
        axis.set_label_text(_short(name := model.metadata["features"][j]))
        if words := _categories(model).get(name):
            ticks = range(0, len(words), len(words) // 25 + 1)
            tilt = {"rotation": 30, "ha": "right"} if axis is plot.xaxis else {}
            axis.set_ticks(ticks, [_short(words[i]) for i in ticks], **tilt)
    if len(columns) == 1:
        plot.set_yticks([])
    elif (space.used & ~planes.categorical(space))[columns].all():
        units = space.by_column(space.moves.units, 0)[columns]
        scale = 1 / units if units.all() else space.by_column(space.weights, 1)[columns]
        # Where the two axes are of a like size, show distances truly.
        width, height = np.ptp(extent, axis=1) * scale
        if 1 / 4 < width / height < 4:
            plot.set_aspect(scale[1] / scale[0])


def _caption(model: Subject, plane: Plane, shows: float | None) -> str:
    if plane.columns:
        text = "A slice, with any other numeric columns at their medians."
    else:
        text = "A plane tilted through the numeric columns"
        text += ", clipped to their ranges." if model.space.domain.box else "."
    words = _categories(model)
    held = [
        f"{_short(name)}={'a gap' if np.isnan(cell) else _short(words[name][int(cell)])}"
        for j, (name, cell) in enumerate(zip(model.metadata["features"], plane.origin, strict=True))
        if name in words and j not in plane.columns and model.space.used[j]
    ]
    text += f" It is drawn for {listing(held, 4)}." if held else ""
    if shows is not None:
        text += (
            f" Rows are projected onto it: averaged over the classes, {shows:.0%} of the answered"
            " rows lie on their own answer's colour."
        )
    return textwrap.fill(text, 85)


def _categories(model: Subject) -> Mapping[str, Sequence[str]]:
    return dict(model.metadata.get("categories", {}))


def _short(name: str) -> str:
    return figures.legible(printable(name if len(name) <= 30 else name[:29] + "…"))
