"""Change a file in one seeded way, and search each mutant that is proved for a broken promise.

`python -m tests.prover.mutants 1200` runs that many, and prints what became of them.
"""

import json
import sys
from collections import Counter

import numpy as np
import onnx
from onnx import helper, numpy_helper

from smnn_compile.prover import BadFileError
from smnn_compile.targets.onnx.runtimes import onnxruntime_session
from smnn_compile.verify.search import closest_pair
from tests.prover.models import CURVED_FORMS, FORMS, built, proof_of

KINDS = [*FORMS, *CURVED_FORMS]
OPPOSITES = {
    "Greater": "Less",
    "LessOrEqual": "GreaterOrEqual",
    "And": "Or",
    "Or": "And",
    "ReduceMin": "ReduceMax",
    "ReduceMax": "ReduceMin",
    "ArgMin": "ArgMax",
    "ArgMax": "ArgMin",
    "Add": "Sub",
    "Sub": "Add",
    "Max": "Min",
}


def label_nodes(model):
    """Those on which the label depends. A change to any other proves nothing."""
    needed, nodes = {"label"}, []
    for node in reversed(model.graph.node):
        if node.output[0] in needed:
            needed.update(node.input)
            nodes.append(node)
    return nodes


def choose(items, rng):
    return items[rng.integers(len(items))]


def nudge_a_constant(model, rng):
    read = {name for node in label_nodes(model) for name in node.input}
    tensor = choose([x for x in model.graph.initializer if x.name in read], rng)
    values = numpy_helper.to_array(tensor).copy()
    where = rng.integers(values.size) if rng.random() < 0.5 else slice(None)
    if values.dtype.kind == "f":
        with np.errstate(over="ignore"):
            values.flat[where] *= choose([0, 0.25, 0.9, 1 - 1e-5, 1 + 1e-5, 1.1, 4, -1], rng)
    else:
        values.flat[where] += choose([-1, 1], rng)
    tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def flip_an_op(model, rng):
    node = choose([x for x in label_nodes(model) if x.op_type in OPPOSITES], rng)
    node.op_type = OPPOSITES[node.op_type]


def swap_operands(model, rng):
    node = choose([x for x in label_nodes(model) if len(x.input) > 1], rng)
    node.input[-2], node.input[-1] = node.input[-1], node.input[-2]


def add_a_node(model, rng):
    node = choose(label_nodes(model)[1:], rng)
    name, node.output[0] = node.output[0], "before"
    op = choose(["Neg", "Abs", "Relu", "Not", "Identity", "Add", "Mul", "Floor"], rng)
    added = helper.make_node(op, ["before"] * (2 if op in ("Add", "Mul") else 1), [name])
    model.graph.node.insert(list(model.graph.node).index(node) + 1, added)


def skip_a_node(model, rng):
    node = choose(label_nodes(model)[1:], rng)
    node.CopyFrom(helper.make_node("Identity", [choose(node.input, rng)], node.output))


def times(factor, tolerance):
    if isinstance(tolerance, str):
        fixed, percent = map(float, tolerance[:-1].split("+"))
        return f"{factor * fixed}+{factor * percent}%"
    return factor * tolerance


def overstate(model, rng):
    """Returns the factor by which the promise grew."""
    entries = {entry.key: entry for entry in model.metadata_props}
    factor = choose([1 + 1e-7, 1.001, 1.1, 2, 10], rng)
    key = choose([key for key in ("radius", "units") if key in entries], rng)
    key = "tolerance" if "tolerance" in entries else key
    value = json.loads(entries[key].value)
    if key == "tolerance":
        value = {name: times(factor, tolerance) for name, tolerance in value.items()}
    else:
        value = (factor * np.array(value)).tolist()
    entries[key].value = json.dumps(value)
    return factor


CHANGES = nudge_a_constant, flip_an_op, swap_operands, add_a_node, skip_a_node, overstate


def outcome(seed):
    """ "refused", "proved", or "broken" if it was proved and yet the search breaks its promise."""
    rng = np.random.default_rng(seed)
    original = built(KINDS[seed % len(KINDS)])
    model = onnx.load_from_string(original.content)
    # Constants get half of the changes, as they have the most ways to be slightly wrong.
    change = nudge_a_constant if rng.random() < 0.4 else choose(CHANGES, rng)
    factor = change(model, rng) or 1
    content = model.SerializeToString()
    try:
        proved = proof_of(content).proved
    except BadFileError:
        proved = False
    if not proved:
        return change.__name__, "refused"
    apart = closest_distance(original, content, rng)
    return change.__name__, "broken" if apart <= factor * original.radius else "proved"


def closest_distance(original, content, rng):
    oracle, space = original.oracle, original.oracle.space
    session = onnxruntime_session(content)

    def classify(features):
        return session.run(["label"], {"X": space.decode(features).astype(space.dtype)})[0]

    rows = space.rows_at(oracle.landmarks(rng, 200))
    try:
        pair = closest_pair(oracle, classify, rows, 128, 4, rng)
    except Exception as error:
        # A mutant whose index is out of range gives no label, and so breaks no promise.
        if "onnxruntime" not in type(error).__module__:
            raise
        return np.inf
    return np.inf if pair is None else float(space.moves.between(*pair))


if __name__ == "__main__":
    counts = Counter(map(outcome, range(int(sys.argv[1]))))
    for (change, result), count in sorted(counts.items()):
        print(f"{change:18}{result:9}{count:5}")
    sys.exit(any(result == "broken" for _, result in counts))
