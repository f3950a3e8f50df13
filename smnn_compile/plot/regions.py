"""A model's class regions and band, drawn from its file's own answers."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from smnn_compile import data
from smnn_compile.errors import InputError
from smnn_compile.geometry import norms
from smnn_compile.geometry.space import Space
from smnn_compile.nets.net import Skeleton
from smnn_compile.plot import figures
from smnn_compile.targets.onnx.runtimes import Runner

MOST_POINTS, MOST_TRIANGLES, MOST_NAMED = 4000, 20_000, 15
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
    axes: Sequence[str | int],
) -> None:
    """`y` holds class numbers, with k for a row whose class is not known."""
    space, net, k = model.space, model.skeleton, len(model.metadata["classes"]) - 1
    if X is None and net and not model.metadata["fitted"]:
        X, y = net.vertices, net.labels
    X = np.empty((0, space.d)) if X is None else X
    y = np.full(len(X), k) if y is None else y
    finite = np.flatnonzero(np.isfinite(X).all(axis=1))
    shown = np.random.default_rng(0).permutation(finite)[:MOST_POINTS]
    X, y = X[shown], y[shown]

    columns = _columns(model.metadata["features"], axes, X, y)
    through = np.median(X, axis=0) if len(X) else space.centre
    extent = _extent(space, X, columns)
    palette = np.vstack([figures.colours(k), UNKNOWN_COLOUR])
    label, confidence = _answers(model, through, columns, extent)
    strength = np.where(label == k, 1, 0.12 + 0.26 * confidence)[:, :, None]

    with figures.drawing(path, (7.4, 5.2 if space.d > 1 else 2.2)) as figure:
        plot = figure.subplots()
        plot.imshow(
            1 - strength * (1 - palette[label]),
            origin="lower",
            extent=extent.ravel(),
            aspect="auto",
        )
        if net and space.d == 2:
            _draw_complex(plot, net, columns, palette, fitted=model.metadata["fitted"])
        palette[k] = 0.4
        places = X[:, columns].T if space.d > 1 else (X[:, 0], np.zeros(len(X)))
        size = 16 if len(X) < 600 else 4
        plot.scatter(*places, size, palette[y], edgecolors="white", linewidths=size / 40, zorder=3)
        palette[k] = UNKNOWN_COLOUR
        named = [*range(min(k, MOST_NAMED)), k]
        handles = [plot.fill([], [], color=palette[c])[0] for c in named]
        names = [_short(model.metadata["classes"][c]) for c in named]
        if space.radius:
            # A tolerance's box holds the readings of one input, so it reaches half the radius.
            in_tolerances = "tolerance" in model.metadata
            reach = 1 if in_tolerances else space.radius
            handles.append(_draw_ball(plot, space, reach, columns, extent, np.array(places)))
            names.append("tolerance" if in_tolerances else f"radius {space.radius:g}")
        if ends := _draw_ranges(plot, space, columns, extent):
            handles.append(ends[0])
            names.append("end of a range")
        # Labels are set afterwards, as a legend may skip one that starts with an underscore.
        legend = plot.legend(
            handles, ["."] * len(names), loc=2, bbox_to_anchor=(1, 1), frameon=False
        )
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(name)
        _label_axes(plot, model, columns, extent, "median" if len(X) else "mean")


def _columns(
    features: Sequence[str], axes: Sequence[str | int], X: np.ndarray, y: np.ndarray
) -> list[int]:
    if axes:
        columns = [data.feature_number(features, str(key), "--axes") for key in axes]
        if len(set(columns)) != len(columns) or len(columns) != min(2, len(features)):
            raise InputError("--axes takes two different features, such as --axes 1,2.")
        return columns
    if len(features) <= 2 or len(np.unique(y)) < 2:
        return list(range(min(2, len(features))))
    # The two columns whose variance the classes explain best.
    within = sum(X[y == c].var(axis=0) * np.mean(y == c) for c in np.unique(y))
    unexplained = np.divide(
        within, X.var(axis=0), out=np.ones(X.shape[1]), where=np.ptp(X, axis=0) > 0
    )
    return sorted(np.argsort(unexplained, kind="stable")[:2].tolist())


def _extent(space: Space, X: np.ndarray, columns: list[int]) -> np.ndarray:
    """[2, 2]: the ends of the two axes."""
    middle, half = space.centre[columns], space.reach / 2 / space.weights[columns]
    if len(X):
        low, high = X[:, columns].min(axis=0), X[:, columns].max(axis=0)
        middle, half = (low + high) / 2, np.where(high > low, 0.6 * (high - low), half)
    half = np.maximum(half, 1.5 * space.radius * space.moves.units[columns])
    ends = np.column_stack([middle - half, middle + half])
    if (box := space.domain.box) is not None:
        # Take in the ends of the ranges, unless that would leave the rows too small to see.
        bounds = np.column_stack([box.low[columns] - half / 10, box.high[columns] + half / 10])
        ends = np.where(np.abs(bounds - middle[:, None]) < 2.5 * half[:, None], bounds, ends)
    return np.vstack([ends, [-1, 1]])[:2]


def _answers(
    model: Subject, through: np.ndarray, columns: list[int], extent: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The label and its probability at the middle of each pixel."""
    pixels = int(
        np.clip(np.sqrt(2e11 / model.metadata["row_bytes"] / (len(through) + 40)), 120, 600)
    )
    shares = (np.arange(pixels) + 0.5) / pixels
    across, up = (low + (high - low) * shares for low, high in extent)
    rows, lines = np.tile(through, (pixels, 1)), []
    rows[:, columns[0]] = across
    for height in up if len(columns) == 2 else up[:1]:
        rows[:, columns[1:]] = height
        outputs = model.run(rows)
        lines.append((outputs["label"], outputs["probabilities"].max(axis=1)))
    label, confidence = (np.array(part) for part in zip(*lines, strict=True))
    return label, confidence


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


def _draw_ball(
    plot: Any,
    space: Space,
    radius: float,
    columns: list[int],
    extent: np.ndarray,
    places: np.ndarray,
) -> Any:
    """A ball of the promise, in the corner farthest from any row. An exact axis flattens it."""
    angles = np.linspace(0, 2 * np.pi, 97)
    unit = np.column_stack([np.cos(angles), np.sin(angles)])
    half = np.append(radius * space.moves.units[columns], 0.08)[:2]
    span = np.ptp(extent, axis=1)
    corners = itertools.product(*extent + np.outer(half + 0.02 * span, [1, -1]))
    middle = max(corners, key=lambda c: norms.length((places.T - c) / span, 2).min(initial=9))
    outline = middle + half * unit / norms.length(unit, space.norm)[:, None]
    plot.plot(*middle, "+", color="black", ms=4, zorder=6)
    return plot.fill(*outline.T, facecolor="white", edgecolor="black", lw=1, alpha=0.85, zorder=5)[
        0
    ]


def _draw_ranges(plot: Any, space: Space, columns: list[int], extent: np.ndarray) -> list[Any]:
    """A line at each end of a range that is in view."""
    if (box := space.domain.box) is None:
        return []
    return [
        line(end, color="black", ls="--", lw=1, zorder=2)
        for line, j, (low, high) in zip((plot.axvline, plot.axhline), columns, extent, strict=False)
        for end in (box.low[j], box.high[j])
        if low <= end <= high
    ]


def _label_axes(
    plot: Any, model: Subject, columns: list[int], extent: np.ndarray, middle: str
) -> None:
    names = [_short(model.metadata["features"][column]) for column in columns]
    plot.set(xlim=extent[0], ylim=extent[1], xlabel=names[0])
    if len(columns) == 1:
        plot.set_yticks([])
        return
    plot.set_ylabel(names[1])
    units = model.space.moves.units[columns]
    scale = 1 / units if units.all() else model.space.weights[columns]
    # Where the two axes are of a like size, show distances truly.
    width, height = np.ptp(extent, axis=1) * scale
    if 1 / 4 < width / height < 4:
        plot.set_aspect(scale[1] / scale[0])
    if len(model.metadata["features"]) > 2:
        plot.set_title(
            f"A slice with the other features at their {middle}; rows are projected", size=9
        )


def _short(name: str) -> str:
    name = data.printable(name)
    return name if len(name) <= 30 else name[:29] + "…"
