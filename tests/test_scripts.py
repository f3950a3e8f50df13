"""The benchmarks are too slow for the tests, but must at least keep up with the package's names."""

import ast
from pathlib import Path

import pytest

SCRIPTS = sorted((Path(__file__).parent.parent / "scripts").rglob("*.py"))


def test_every_name_that_a_script_imports_from_the_package_exists():
    imports = [
        (path, node)
        for path in SCRIPTS
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("smnn_compile")
    ]
    assert imports
    for path, node in imports:
        names = [alias.name for alias in node.names]
        module = __import__(node.module, fromlist=names)
        if missing := [name for name in names if not hasattr(module, name)]:
            pytest.fail(f"{path.name} imports {missing} from {node.module}")
