"""Integer code's NAME_predict on any x, where `Compiled` would start from readings."""

from unittest import mock

import numpy as np

from smnn_compile.targets.c import runtime

SANITIZED = ["-O0", "-fsanitize=undefined", "-fno-sanitize-recover=all"]


def predictor(firmware):
    name, files = firmware.program.name, dict(firmware.files)
    # The conversion keeps its symbol, but passes each reading on as it is.
    start = "void {0}_convert(const int32_t *readings, {1} *x) {{\n"
    start = start.format(name, firmware.program.input_type)
    copy = f"for (int j = 0; j < {name.upper()}_COLUMNS; j++) x[j] = readings[j];\nreturn;\n"
    source = files[f"{name}.c"].decode()
    assert start in source
    files[f"{name}.c"] = source.replace(start, start + copy).encode()
    code = runtime.Compiled(firmware.program, files, [*runtime.compiler(), *SANITIZED])

    def predict(x):
        with mock.patch.object(runtime, "cells", return_value=x.astype(np.int32)):
            return code(x)["label"]

    return predict
