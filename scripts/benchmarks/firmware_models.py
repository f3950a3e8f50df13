"""Our C and emlearn's, each with a `bench_label` that takes a row of 32-bit readings."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

import smnn_compile
from benchmarks.datasets import Source, Split
from smnn_compile.targets.c import text

# Importing emlearn makes NumPy raise on every floating-point event.
with np.errstate():
    import emlearn
    from emlearn.net import c_generate_net_loadable

INCLUDE = f"-I{emlearn.includedir}"
ENTRY = "\n#include <stdint.h>\nint bench_label(const int32_t *readings) {{ {} }}\n"


class Code(NamedTuple):
    name: str
    files: dict[str, bytes]  # model.c, and any header
    rows: np.ndarray  # the test rows, as its readings
    labels: np.ndarray  # those of the model that it was made from

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).write_bytes(content)


def built(source: Source, split: Split) -> smnn_compile.Model:
    scale = "none" if source.radii else "standard"
    options = {"radius": split.radius, "norm": "inf", "scale": scale}
    name = "-".join(map(str, [split.name, *options.values()]))
    if source.cache and (source.cache / f"{name}.onnx").exists():
        return smnn_compile.load(source.cache / f"{name}.onnx")
    model = smnn_compile.build(split.X, split.y, **options)
    if source.cache:
        source.cache.mkdir(parents=True, exist_ok=True)
        model.save(source.cache / f"{name}.onnx")
    return model


def _in_counts(split: Split) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's count, and the training and test rows in counts, which fit 16 bits."""
    units = 2 ** np.ceil(np.log2(np.abs(split.X).max(axis=0).clip(1e-9) / 16_000))
    X, rows = (np.rint(part / units).clip(-32_767, 32_767) for part in (split.X, split.X_test))
    return units, X, rows


def _converting(kind: str, d: int, call: str, factor: str = "") -> str:
    loop = f"for (int j = 0; j < {d}; j++) x[j] = ({kind})readings[j]{factor};"
    return ENTRY.format(f"{kind} x[{d}]; {loop} return {call};")


def ours(model: smnn_compile.Model, split: Split) -> Iterator[Code]:
    def code(
        name: str, files: dict[str, bytes], entry: str, rows: np.ndarray, X: np.ndarray
    ) -> Code:
        files = files | {"model.c": files["model.c"] + entry.encode()}
        return Code(name, files, rows, model.run(X).label)

    integers = model.firmware(integer=True)
    entry = ENTRY.format("return model_classify(readings);")
    rows = integers.program.readings.of(split.X_test)
    yield code("ours, integers", integers.files, entry, rows, split.X_test)

    units, _, rows = _in_counts(split)
    entry = text.table(units, "float", "units")
    entry += _converting("float", len(units), "model_predict(x)", " * units[j]")
    yield code("ours, floats", model.firmware().files, entry, rows, rows * units)


def forest(split: Split, trees: int, depth: int | None = None) -> Code:
    """As nested ifs on 16-bit inputs, which is emlearn's fastest form."""
    units, X, rows = _in_counts(split)
    fitted = RandomForestClassifier(trees, max_depth=depth, random_state=0).fit(X, split.y)
    code = emlearn.convert(fitted, method="inline").save(name="peer", include_proba=False)
    code += _converting("int16_t", len(units), f"peer_predict(x, {len(units)})")
    # emlearn counts votes, where scikit-learn averages the leaves' shares.
    votes = sum(tree.predict(rows)[:, None] == fitted.classes_ for tree in fitted.estimators_)
    name = "1 tree" if trees == 1 else f"forest, {trees} trees"
    if depth:
        name += f" of depth {depth}"
    files = {"model.c": f"#include <stdint.h>\n{code}".encode()}
    return Code(name, files, rows, np.argmax(votes, axis=1))


def mlp(split: Split, units: int) -> Code:
    """In floats, with the scaling folded into its first layer."""
    _, X, rows = _in_counts(split)
    scaler = StandardScaler().fit(X)
    with warnings.catch_warnings(action="ignore"):
        fitted = MLPClassifier((units,), learning_rate_init=0.003, random_state=0)
        fitted.fit(scaler.transform(X), split.y)
    (first, second), (bias, last) = fitted.coefs_, fitted.intercepts_
    first = first / scaler.scale_[:, None]
    layers = ["relu", fitted.out_activation_], [first, second], [bias - scaler.mean_ @ first, last]
    code = c_generate_net_loadable(*layers, prefix="peer")
    code += _converting("float", len(first), f"peer_predict(x, {len(first)})")
    labels = fitted.predict(scaler.transform(rows))
    return Code(f"MLP, {units} units", {"model.c": code.encode()}, rows, labels)
