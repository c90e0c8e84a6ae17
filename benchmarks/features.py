"""Every feature through Python, the command line and the window, at three sizes, with peak memory.

python benchmarks/features.py [start gp_tie ...]      only these

Each cell is a process of its own. A command is timed from start to exit. A script or a click is
timed after the same job has run on the small input, so that imports are left out.
"""

import math
import os
import shutil
import sys
import tempfile
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from feature_inputs import MODEL, SIZES, TRAINING_MINUTES, prepare
from timing import elapsed_s, process_cost, table

PHASESCOPE = [sys.executable, "-m", "phasescope.cli"]
SCRIPTS, CLICKS = "feature_scripts", "feature_clicks"
FRAMES, PAIRS = "9×{0.frame[0]}×{0.frame[1]}", "{0.pairs:,} pairs"
GEOMETRY = "--z-um ../z.txt --wavelength-nm 650 --pixel-um 0.31 --na 0.5 -o phase.tif"
RUN = "../pairs.ome.zarr"
SECONDS = "seconds.txt"  # a cell's result; libraries print warnings where it would print that
PATIENCE_S = 60  # for a peer


class Feature(NamedTuple):
    """Its jobs are the functions of its name in the `modules`, and `beside` is in the first."""

    input: str
    command: str | None
    beside: str
    modules: tuple[str, ...] = (SCRIPTS, CLICKS)


FEATURES = {
    "stack": Feature(FRAMES, "stack stack.ome.zarr --bench ../microscope.toml", "rendering"),
    "autofocus": Feature("{0.frame[0]}×{0.frame[1]}", None, "rendering"),
    "gp_tie": Feature(FRAMES, f"reconstruct ../stack.tif {GEOMETRY} --method gp-tie", "hotopy_ctf"),
    "refined": Feature(FRAMES, f"reconstruct ../stack.tif {GEOMETRY}", "hotopy_tikhonov"),
    "folder": Feature(
        "{0.stacks} stacks",
        f"reconstruct ../stacks {GEOMETRY} --method gp-tie",
        "hotopy_loop",
        (SCRIPTS,),
    ),
    "measure": Feature("{0.frame[0]}×{0.frame[1]}", None, "bare_tiff"),
    "calibrate": Feature(
        "{0.slm_frame[0]}×{0.slm_frame[1]}", "calibrate --bench ../slm.toml", "rendering"
    ),
    "sweep": Feature(
        PAIRS, "sweep pairs.ome.zarr --bench sim-slm-small --count {0.pairs}", "rendering"
    ),
    "verify": Feature(PAIRS, f"verify {RUN}", "bare_checksums", (SCRIPTS,)),
    "view": Feature(PAIRS, None, "napari_ome_zarr", (CLICKS,)),
    "train": Feature(
        PAIRS, f"train {RUN} -o model.safetensors --minutes {TRAINING_MINUTES}", "time_asked_for"
    ),
    "evaluate": Feature(PAIRS, f"evaluate {MODEL} {RUN} --split all", "model_alone", (SCRIPTS,)),
    "apply_model": Feature(
        PAIRS, f"reconstruct {RUN} --model {MODEL} -o images.npy", "model_alone", (SCRIPTS,)
    ),
}
FIRST_PAINT = "; viewer.screenshot(flash=False); import os; os._exit(0)"
STARTS = {
    "`--help`": ([*PHASESCOPE, "--help"], "import typer, rich.console"),
    "`plan`": ([*PHASESCOPE, "plan"], "import matplotlib.figure, pydantic"),
    "`check --bench sim`": ([*PHASESCOPE, "check", "--bench=sim"], "import torch, pymmcore_plus"),
    "`demo --no-viewer`": ([*PHASESCOPE, "demo", "--no-viewer"], "import torch, pymmcore_plus"),
    "`gui`, until it is drawn": (
        [
            sys.executable,
            "-c",
            "import os, phasescope.cli.app as app, phasescope.gui.event_loop as loop;"
            "loop.run_event_loop = lambda: os._exit(0); app.main(['gui'])",
        ],
        f"import torch, pymmcore_plus, napari; viewer = napari.Viewer(){FIRST_PAINT}",
    ),
}


def emptied(folder):
    """Also of calibrations and settings, so that no job finds another's."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.environ["PHASESCOPE_HOME"] = str(folder / "home")
    return folder


def time_cell(module, job_name, feature, root, size_name):
    """In the cell's own process."""
    jobs, root = import_module(module), Path(root)
    job = getattr(jobs, job_name)
    if job_name == "rendering":
        job = job(getattr(jobs, feature))
    if module == CLICKS:
        from phasescope.gui.event_loop import responsive
    for name in ("small", size_name):
        call = job(root / name, emptied(root / name / "out"), SIZES[name])
        with responsive() if module == CLICKS else nullcontext():
            seconds = elapsed_s(call) if callable(call) else call
    (root / SECONDS).write_text(str(seconds))
    os._exit(0)


def cell(module, job_name, feature, root, size_name, most_s=math.inf):
    command = [sys.executable, __file__, "--cell", module, job_name, feature, root, size_name]
    cost = process_cost(command, root, most_s)
    return cost and cost._replace(seconds=float((root / SECONDS).read_text()))


def feature_row(name, root, size_name):
    feature, size = FEATURES[name], SIZES[size_name]
    script, click = (
        cell(module, name, name, root, size_name) if module in feature.modules else "none"
        for module in (SCRIPTS, CLICKS)
    )
    command = "none"
    if feature.command:
        words = feature.command.format(size).split()
        command = process_cost([*PHASESCOPE, *words], emptied(root / size_name / "out"))
    beside = cell(feature.modules[0], feature.beside, name, root, size_name, PATIENCE_S)
    ours = script if SCRIPTS in feature.modules else click
    ratio = f"{ours.seconds / beside.seconds:.2f}" if beside else ""
    beside = beside or f"stopped after {PATIENCE_S} s"
    return name, feature.input.format(size), script, command, click, feature.beside, beside, ratio


def start_rows(root):
    for name, (command, floor) in STARTS.items():
        commands = (command, [sys.executable, "-c", floor])
        best = (min(process_cost(c, emptied(root / "out")) for _ in range(3)) for c in commands)
        yield name, *best, f"`{floor.removesuffix(FIRST_PAINT)}`"


def main(names):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        if "start" in names:
            names.remove("start")
            table(["Command", "Best of three", "Floor", "The floor is"], start_rows(root))
        if names:
            for size_name, size in SIZES.items():
                prepare(emptied(root / size_name), size)
            columns = ["Feature", "Input", "Python", "CLI", "Window", "Beside", "That", "Ratio"]
            table(columns, (feature_row(name, root, size) for name in names for size in SIZES))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--cell"]:
        time_cell(*sys.argv[2:])
    main(sys.argv[1:] or ["start", *FEATURES])
