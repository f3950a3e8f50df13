"""Run every kind of model on every runtime, and print the table of docs/deployment.md.

Installs what each runtime needs under .runtimes/. The script itself needs npm and Node for
onnxruntime-web, Chromium for the page, a C compiler, and micromamba for onnxruntime's C library.
For 64-bit ARM it needs Debian's qemu-user, gcc-aarch64-linux-gnu and libstdc++6-arm64-cross.
A runtime that is missing, or that disagrees, makes it exit 1.
"""

import contextlib
import functools
import http.server
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import zipfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from unittest import mock

import click
import numpy as np

import smnn_compile
from smnn_compile.targets.running import RunError
from smnn_compile.verify.checks import QUICK, check

OFFSET = 10_000
RANGE = {"range": (OFFSET, OFFSET + 1)}
TOLERANCES = {"tolerance": {"x1": 0.02, "x2": 0, "x3": 0.05}}
SKEWED = {"table": "skewed"}
LEVELS = {"table": "levels"}
HOME = Path(__file__).resolve().parent.parent / ".runtimes"
# Rows, features and options. Between them they reach every op and every way of lowering.
KINDS = {
    "delaunay": (400, 2, {"vertices": "all"}),
    "delaunay, norm 1": (300, 3, {"vertices": "all", "norm": 1, "scale": "standard"}),
    "delaunay, norm inf": (40, 2, {"vertices": "all", "norm": "inf"}),
    "dense": (40, 2, {"vertices": "all", "form": "dense"}),
    "witness": (1200, 8, {"vertices": "all"}),
    "witness, fitted": (400, 2, {"vertices": 150, "effort": 0.2}),
    "witness, wide": (2500, 40, {"vertices": "all"}),
    "witness, norm 1": (700, 8, {"vertices": "all", "norm": 1}),
    "witness, small, with words": (200, 8, {"vertices": 12, "mixed": "words"}),
    "witness, norm inf": (200, 8, {"vertices": 40, "norm": "inf"}),
    "delaunay, tolerances and ranges": (300, 3, {"vertices": "all", **TOLERANCES, **RANGE}),
    "witness, narrowed": (600, 12, {"vertices": 30, "radius": 0.5, **RANGE}),
    "witness, narrowed, norm 1": (600, 12, {"vertices": 6, "radius": 1.3, "norm": 1, **RANGE}),
    "witness, narrowed, tolerance": (600, 12, {"vertices": 30, "tolerance": 0.1, **RANGE}),
    "witness, mixed": (400, 5, {"vertices": 20, "mixed": True}),
    "witness, mixed, tolerance": (400, 30, {"vertices": 20, "mixed": True, "tolerance": 0.01}),
    "delaunay, gaps": (200, 1, {"vertices": "all", "complex": "delaunay", "mixed": "gaps"}),
    "lines, mixed": (200, 4, {"net": "lines", "epochs": 100, "mixed": True}),
    "witness, explained": (400, 5, {"vertices": 20, "mixed": True, "explain": True}),
    "delaunay, explained": (60, 2, {"vertices": "all", "norm": "inf", "explain": True}),
    "lines, explained": (200, 4, {"net": "lines", "epochs": 100, "explain": True}),
    "witness, unused columns": (400, 5, {"vertices": 20, "mixed": True}),
    "curved": (200, 3, {"vertices": 6, **SKEWED}),
    "curved, percent": (200, 3, {"vertices": 6, "tolerance": "0.01+0.003%", **SKEWED}),
    "curved, explained": (200, 3, {"vertices": 6, "explain": True, "norm": "inf", **SKEWED}),
    "curved, mixed": (300, 6, {"vertices": 3, "mixed": True, **SKEWED}),
    "curved, unused columns": (200, 8, {"vertices": 3, "norm": 1, **SKEWED}),
    "curved, many, explained": (900, 8, {"vertices": 60, "radius": 0.7, "explain": True, **LEVELS}),
    "curved, many, retested": (900, 8, {"vertices": 60, "tolerance": 0.55, **LEVELS}),
    "curved, wide": (600, 140, {"vertices": 12, "tolerance": 0.45, **LEVELS}),
    "curved, wide, retested": (600, 140, {"vertices": 40, "tolerance": 0.6, **LEVELS}),
    "subdivided": (20, 2, {"vertices": "all", "complex": "subdivided"}),
    "subdivided, norm 1": (9, 1, {"vertices": "all", "complex": "subdivided", "norm": 1}),
    "subdivided, dense, norm inf": (
        60,
        2,
        {"vertices": 4, "complex": "subdivided", "form": "dense", "norm": "inf"},
    ),
    "lines": (200, 6, {"net": "lines", "parallels": True, "epochs": 100}),
    "lines, on the families": (200, 49, {"net": "lines", "width": 2, "epochs": 60}),
    "lines, norm 1": (200, 3, {"net": "lines", "norm": 1, "epochs": 100}),
    "lines, norm inf": (200, 10, {"net": "lines", "norm": "inf", "epochs": 100}),
    "lines, tolerances and ranges": (
        200,
        3,
        {"net": "lines", "epochs": 100, **TOLERANCES, **RANGE},
    ),
}
FEW = ("delaunay", "curved, mixed", "curved, many, retested", "lines, explained")
# Runs an export's vectors in whichever onnxruntime a Python has.
PYTHON_CALLER = """
import json, sys, numpy as np, onnxruntime
vectors = json.load(open("vectors.json"))
X = np.array([[float(x) for x in row] for row in vectors["X"]], "float32")
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
for rows in [slice(None), *(slice(i, i + 1) for i in range(len(X)))]:
    label, probabilities = session.run(None, {"X": X[rows]})[:2]
    assert label.tolist() == vectors["label"][rows]
    assert abs(probabilities - vectors["probabilities"][rows]).max() <= vectors["tolerance"]
"""
# Runs an export's vectors through the C that emx-onnx-cgen generates for a batch of 1.
EMX_CALLER = """
#include "model.c"
#include "vectors.h"

int main(void) {
  static real probabilities[1][CLASSES + 1], evidence[1][CLASSES], margin[1];
  static int64_t label[1], guess[1];
  for (int i = 0; i < ROWS; i++) {
    model(&TEST_X[i], OUTPUTS);
    if (!row_is_right(i, label[0], probabilities[0])) return 1;
  }
  return 0;
}
"""
A72 = """processor : {}
Features : fp asimd evtstrm crc32 cpuid
CPU implementer : 0x41
CPU architecture: 8
CPU variant : 0x0
CPU part : 0xd08
CPU revision : 3

"""
Trial = Callable[[smnn_compile.Model, Path], None]


def shell(*command: str | Path, cwd: Path = HOME) -> str:
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900)
    if result.returncode:
        raise RuntimeError(f"{Path(command[0]).name}: {(result.stdout + result.stderr)[-600:]}")
    return result.stdout


def environment(name: str, *packages: str) -> Path:
    """The bin folder of a Python environment with these packages."""
    shell(sys.executable, "-m", "venv", name)
    shell(HOME / name / "bin" / "pip", "install", "--quiet", *packages)
    return HOME / name / "bin"


def in_python(runtime: str, package: str, *install: str) -> tuple[str, Trial]:
    if install:
        shell(sys.executable, "-m", "pip", "install", "--quiet", *install)

    def trial(model: smnn_compile.Model, _: Path) -> None:
        oracle, run = model.oracle, model.runner(runtime)

        def one_by_one(X: np.ndarray) -> dict[str, np.ndarray]:
            parts = list(map(run, X[:, None]))
            return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

        rows = oracle.space.unplace(oracle.landmarks(np.random.default_rng(1), 200))[-67:]
        rows = oracle.space.decode(rows)
        runners = {"a batch": run, "batches of 1": one_by_one}
        if problems := check(model.content, oracle, runners, [rows], QUICK).problems:
            raise RuntimeError(problems[0])

    return metadata.version(package), trial


def old_onnxruntime() -> tuple[str, Trial]:
    python = environment("old", "onnxruntime==1.16.3", "numpy<2") / "python"

    def trial(_: smnn_compile.Model, folder: Path) -> None:
        shell(python, "-c", PYTHON_CALLER, "model.onnx", cwd=folder)

    return "1.16.3", trial


def ort_format() -> tuple[str, Trial]:
    def trial(_: smnn_compile.Model, folder: Path) -> None:
        converter = "onnxruntime.tools.convert_onnx_models_to_ort"
        shell(
            sys.executable,
            "-m",
            converter,
            "model.onnx",
            "--optimization_style",
            "Fixed",
            cwd=folder,
        )
        shell(sys.executable, "-c", PYTHON_CALLER, "model.ort", cwd=folder)

    return metadata.version("onnxruntime"), trial


@functools.cache
def web_version() -> str:
    shell("npm", "install", "--prefix", ".", "--ignore-scripts", "--silent", "onnxruntime-web")
    manifest = (HOME / "node_modules" / "onnxruntime-web" / "package.json").read_text()
    return re.findall(r'"version": "(.+?)"', manifest)[0]


def node() -> tuple[str, Trial]:
    def trial(_: smnn_compile.Model, folder: Path) -> None:
        shell("node", "node.mjs", cwd=folder)

    return web_version(), trial


def chromium() -> tuple[str, Trial]:
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or "chromium"
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --virtual-time-budget=120000 --dump-dom"
    # Chromium will not start as root with its sandbox on.
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            pass

    def trial(_: smnn_compile.Model, folder: Path) -> None:
        handler = functools.partial(Quiet, directory=folder)
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                address = f"http://127.0.0.1:{server.server_port}/"
                page = shell(
                    browser, *flags.split(), f"--user-data-dir={folder / 'profile'}", address
                )
            finally:
                server.shutdown()
        result = re.findall(r'id="result">([^<]*)', page)[0]
        if not result.startswith("Passed"):
            raise RuntimeError(result)

    return f"{web_version()}, {' '.join(shell(browser, '--version').split()[:2])}", trial


def c_library() -> Path:
    """A prefix with onnxruntime's headers, and its library for this machine."""
    prefix = HOME / "c"
    if not prefix.exists():
        package = "onnxruntime-cpp=*=*cpu"
        shell("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package)
    return prefix


def c_caller(compiler: str, library: Path, *emulator: str | Path) -> Trial:
    include = next(c_library().glob("include/**/onnxruntime_c_api.h")).parent
    flags = ["-Wall", "-Werror", f"-I{include}", f"-Wl,-rpath,{library.parent}", "-o", "check"]

    def trial(_: smnn_compile.Model, folder: Path) -> None:
        shell(compiler, *flags, "onnxruntime.c", library, "-lm", cwd=folder)
        shell(*emulator, folder / "check", cwd=folder)

    return trial


def c_api() -> tuple[str, Trial]:
    version = next(c_library().glob("conda-meta/onnxruntime-cpp-*")).name.split("-")[2]
    return version, c_caller("cc", c_library() / "lib" / "libonnxruntime.so")


def arm() -> tuple[str, Trial]:
    """The library from the wheel that a Raspberry Pi would install, on the Pi 4's core."""
    version, root = metadata.version("onnxruntime"), HOME / "arm"
    options = ["--no-deps", "--only-binary=:all:", "--platform=manylinux_2_28_aarch64"]
    shell(sys.executable, "-m", "pip", "download", *options, "-d", root, f"onnxruntime=={version}")
    library = root / "libonnxruntime.so.1"
    with zipfile.ZipFile(next(root.glob(f"onnxruntime-{version}-*.whl"))) as wheel:
        library.write_bytes(wheel.read(f"onnxruntime/capi/libonnxruntime.so.{version}"))
    if not (root / "lib").exists():
        (root / "lib").symlink_to("/usr/aarch64-linux-gnu/lib")
    # QEMU looks for a file under the root first. The host's cpuinfo would crash the library.
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc" / "cpuinfo").write_text("".join(map(A72.format, range(os.cpu_count() or 1))))
    emulator = "qemu-aarch64", "-cpu", "cortex-a72", "-L", root
    return version, c_caller("aarch64-linux-gnu-gcc", library, *emulator)


def emx() -> tuple[str, Trial]:
    tools = environment("emx", "emx-onnx-cgen")

    def trial(model: smnn_compile.Model, folder: Path) -> None:
        model.export(folder, batch=1)
        options = ["--model-name", "model", "--large-weight-threshold", "0"]
        shell(tools / "emx-onnx-cgen", "compile", "model.onnx", "model.c", *options, cwd=folder)
        (folder / "caller.c").write_text(EMX_CALLER.replace("OUTPUTS", ", ".join(model.outputs)))
        shell("cc", "-O2", "caller.c", "-lm", "-o", "check", cwd=folder)
        shell(folder / "check", cwd=folder)

    return re.findall(r"Version: (\S+)", shell(tools / "pip", "show", "emx-onnx-cgen"))[0], trial


RUNTIMES: dict[str, tuple[str, Callable[[], tuple[str, Trial]]]] = {
    "onnxruntime": ("onnxruntime, Python", lambda: in_python("onnxruntime", "onnxruntime")),
    "old": ("onnxruntime, Python", old_onnxruntime),
    "ort": ("onnxruntime, `.ort` format", ort_format),
    "c": ("onnxruntime, C API", c_api),
    "arm": ("onnxruntime, C API, on 64-bit ARM under QEMU", arm),
    "node": ("onnxruntime-web, Node", node),
    "page": ("onnxruntime-web, a page", chromium),
    "reference": ("onnx.reference", lambda: in_python("onnx.reference", "onnx")),
    "tract": ("tract", lambda: in_python("tract", "tract", "tract")),
    "openvino": ("OpenVINO", lambda: in_python("openvino", "openvino", "--no-deps", "openvino")),
    "emx": ("plain C from emx-onnx-cgen", emx),
}


def table(rows: int, d: int, shape: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Skewed columns favour learned curves, and levels favour steps."""
    X = rng.random((rows, d))
    if shape == "skewed":
        return np.exp(6 * X), np.digitize(X[:, -3:].sum(axis=1), [1.25, 1.75])
    if shape == "levels":
        cluster = rng.integers(0, 12, rows)
        noisy = X[cluster] + 0.25 * rng.standard_normal((rows, d))
        return np.rint(3 * noisy).clip(0, 3), cluster % 3
    return X, (2.7 * X[:, 0] + 0.3 * rng.random(rows)).astype(int)


def build(kind: str) -> smnn_compile.Model:
    rows, d, options = KINDS[kind]
    promise = {} if "tolerance" in options else {"radius": 0.03}
    straight = {"complex": "witness"} if kind.startswith("witness") else {}
    options = {"effort": 0.3} | promise | straight | options
    rng = np.random.default_rng(0)
    X, y = table(rows, d, options.pop("table", "uniform"), rng)
    if "range" in options:
        # Readings that saturate, so that many are on a bound and narrowing the band gains.
        X = np.clip(3 * X - 1, 0, 1)
    X = X + OFFSET
    mixed = options.pop("mixed", False)
    if mixed in (True, "gaps"):
        X[::7, 0] = np.nan
    if mixed in (True, "words"):
        X = X.astype(object)
        X[:, 1] = rng.choice(
            np.array(["oak", "ash", "elm", None if mixed is True else "yew"]), rows
        )
        X[:, 2] = rng.choice(["wet", "dry"], rows)
    # Few columns of these tables tell, but many kinds are there for their width or categories.
    keeping = mock.patch("smnn_compile.compiler.pipeline.useful_columns", lambda p: p.space.used)
    with contextlib.nullcontext() if "unused" in kind else keeping:
        model = smnn_compile.build(X, y, **options)
    # The fit chooses these, so a kind could quietly stop being what its name says.
    found = {
        "curved": "curves" in model.metadata,
        "unused": "unused" in model.metadata,
        "retested": b"ScatterElements" in model.content,
    }
    if missing := [word for word in found if word in kind and not found[word]]:
        raise RuntimeError(f"The model for '{kind}' is not {missing[0]}.")
    return model


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(RUNTIMES)))
@click.option("--few", is_flag=True, help="Only a few kinds, for a quick run.")
def main(names: tuple[str, ...], few: bool) -> None:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    HOME.mkdir(exist_ok=True)
    models = {kind: build(kind) for kind in (FEW if few else KINDS)}
    print("| Runtime | Version | Kinds of model that agree |\n|---|---|---|")
    failures = []
    for title, prepare in (RUNTIMES[name] for name in names or RUNTIMES):
        version, trial = prepare()
        agreeing = 0
        for kind, model in models.items():
            with tempfile.TemporaryDirectory(dir=HOME) as folder:
                model.export(folder)
                Path(folder, "node_modules").symlink_to(HOME / "node_modules")
                try:
                    trial(model, Path(folder))
                    agreeing += 1
                except (RuntimeError, RunError) as error:
                    failures.append(f"{title} {version}, {kind}: {error}")
        print(f"| {title} | {version} | {agreeing} of {len(models)} |", flush=True)
    sys.exit("\n".join(failures) or 0)


if __name__ == "__main__":
    main()
