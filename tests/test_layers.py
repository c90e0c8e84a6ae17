"""A folder imports only from the rows below it."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ROW = {
    "cli": 5,
    "gui": 4,
    "acquisition": 3,
    "devices": 2,
    "reconstruction": 2,
    "storage": 1,
    "optics": 0,
}
BENCH_ONLY = {"napari", "pymmcore", "pymmcore_plus", "PyQt6", "pyqtgraph", "qtpy", "superqt"}


def imported_names(path):
    package = ["phasescope", *path.relative_to(ROOT).parts[:-1]]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)


@pytest.mark.parametrize("folder", ROW)
def test_imports_point_down(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for name in imported_names(path):
            if name[0] == "phasescope" and name[1] != folder:
                assert ROW[name[1]] < ROW[folder], f"{path} imports {'.'.join(name)}"


@pytest.mark.parametrize("folder", ["optics", "storage", "reconstruction"])
def test_cluster_code_needs_no_bench_or_screen(folder):
    for path in (ROOT / folder).rglob("*.py"):
        assert not BENCH_ONLY & {name[0] for name in imported_names(path)}, path
