import ast
import sys
from pathlib import Path

from smnn_compile import prover


def test_the_prover_imports_only_the_standard_library_numpy_and_onnx():
    imported = set()
    for path in Path(prover.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    others = {name.split(".")[0] for name in imported if not name.startswith(prover.__name__)}
    assert others - sys.stdlib_module_names == {"numpy", "onnx"}
