"""Our C and emlearn's, each as a source file that defines `model_predict`."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

import smnn_compile
from benchmarks.datasets import Source, Split
from smnn_compile.targets.c.files import cells

# Importing emlearn makes NumPy raise on every floating-point event.
with np.errstate():
    import emlearn
    from emlearn.net import c_generate_net_loadable

INCLUDE = f"-I{emlearn.includedir}"


class Code(NamedTuple):
    name: str
    files: dict[str, bytes]  # model.c, and any header
    rows: np.ndarray  # the test rows, as it takes them
    labels: np.ndarray  # those of the model that it was made from

    @property
    def cell(self) -> str:
        return "int16_t" if self.rows.dtype == np.int16 else "float"

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).write_bytes(content)


def built(source: Source, split: Split, **options: Any) -> smnn_compile.Model:
    options |= {"radius": split.radius, "complex": "witness"}
    if source.vertices and split.name in source.vertices:
        options["vertices"] = int(source.vertices[split.name])
    name = "-".join(map(str, [split.name, *options.values()]))
    if source.cache and (source.cache / f"{name}.onnx").exists():
        return smnn_compile.load(source.cache / f"{name}.onnx")
    model = smnn_compile.build(split.X, split.y, **options)
    if source.cache:
        source.cache.mkdir(parents=True, exist_ok=True)
        model.save(source.cache / f"{name}.onnx")
    return model


def ours(model: smnn_compile.Model, split: Split) -> Iterator[Code]:
    for name, integer in (("ours, integers", True), ("ours, floats", False)):
        firmware = model.firmware(integer=integer)
        rows = cells(firmware.program, model.metadata, split.X_test)
        yield Code(name, firmware.files, rows, model.run(split.X_test).label)


def forest(split: Split, trees: int, depth: int | None = None) -> Code:
    """As nested ifs on 16-bit inputs, which is emlearn's fastest form."""
    scale = 2 ** np.floor(np.log2(16_000 / np.abs(split.X).max(axis=0).clip(1e-9)))
    X, rows = (np.rint(part * scale).clip(-32_767, 32_767) for part in (split.X, split.X_test))
    fitted = RandomForestClassifier(trees, max_depth=depth, random_state=0).fit(X, split.y)
    code = emlearn.convert(fitted, method="inline").save(name="peer", include_proba=False)
    code += f"\nint model_predict(const int16_t *x) {{ return peer_predict(x, {X.shape[1]}); }}\n"
    # emlearn counts votes, where scikit-learn averages the leaves' shares.
    votes = sum(tree.predict(rows)[:, None] == fitted.classes_ for tree in fitted.estimators_)
    name = f"forest, {trees} trees" + f" of depth {depth}" * bool(depth)
    files = {"model.c": f"#include <stdint.h>\n{code}".encode()}
    return Code(name, files, rows.astype(np.int16), np.argmax(votes, axis=1))


def mlp(split: Split, units: int) -> Code:
    """In floats, with the scaling folded into its first layer."""
    scaler = StandardScaler().fit(split.X)
    with warnings.catch_warnings(action="ignore"):
        fitted = MLPClassifier((units,), learning_rate_init=0.003, random_state=0)
        fitted.fit(scaler.transform(split.X), split.y)
    (first, second), (bias, last) = fitted.coefs_, fitted.intercepts_
    first = first / scaler.scale_[:, None]
    layers = ["relu", fitted.out_activation_], [first, second], [bias - scaler.mean_ @ first, last]
    code = c_generate_net_loadable(*layers, prefix="peer")
    code += f"\nint model_predict(const float *x) {{ return peer_predict(x, {len(first)}); }}\n"
    labels = fitted.predict(scaler.transform(split.X_test))
    files = {"model.c": code.encode()}
    return Code(f"MLP, {units} units", files, split.X_test.astype(np.float32), labels)
