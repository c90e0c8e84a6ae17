"""The main jobs on a simulated bench, scored against the phase that the simulator knows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..devices import Bench, load_bench, open_bench
from ..optics import InputError, PhaseResult, Progress
from ..reconstruction.metrics import phase_mse
from ..storage import Run, RunWriter, atomic_output, open_source, refuse_existing, save_result

RUN_NAME = "demo.ome.zarr"
PICTURE_NAME = "demo.png"
_UNSEEN_SEED = 20200309


@dataclass(frozen=True)
class DemoOutcome:
    """`errors_rad` holds each method's RMS error, with offset and tilt left out."""

    run: Path
    picture: Path
    errors_rad: dict[str, float]
    frame: NDArray[Any]
    truth: NDArray[Any]


def run_demo(
    source: str, folder: Path, *, overwrite: bool = False, progress: Progress | None = None
) -> DemoOutcome:
    """A bench with any real device is refused before it is connected."""
    if not load_bench(source).all_simulated:
        raise InputError("The demo needs a known phase, so a simulated bench: sim or sim-slm.")
    run, picture = folder / RUN_NAME, folder / PICTURE_NAME
    refuse_existing(picture, overwrite)
    with open_bench(source) as bench:
        job = _one_photon_frame if bench.slm else _stack
        frame, caption, truth, results = job(bench, run, overwrite, progress or Progress())
    errors = {result.method: phase_mse(result.phase, truth) ** 0.5 for result in results}
    with atomic_output(picture, overwrite) as draft:
        _draw(frame, caption, truth, results, errors).savefig(draft, dpi=110)
    return DemoOutcome(run, picture, errors, frame, truth)


_Shown = tuple[NDArray[Any], str, NDArray[Any], list[PhaseResult]]


def _stack(bench: Bench, path: Path, overwrite: bool, progress: Progress) -> _Shown:
    from ..reconstruction import reconstruct
    from .stack import StackPlan, acquire_stack, bench_schedule

    assert bench.simulator is not None
    plan = StackPlan(bench_schedule(bench), sample="Simulated cells")
    quick = acquire_stack(bench, plan, path, overwrite=overwrite, progress=progress.part(0, 0.2))
    stack = open_source(path).stacks[0]
    z_um = Run(path).z_um()
    refined = reconstruct(
        stack, z_um, bench.optics, dark=stack.dark, progress=progress.part(0.2, 1)
    )
    with RunWriter.resume(path) as writer:
        writer.save_phase(refined)
    plane = len(z_um) // 2 + 1
    caption = f"One of {len(z_um)} frames, z = {z_um[plane]:g} µm"
    return stack[plane], caption, bench.simulator.true_phase(), [quick.phase, refined]


def _one_photon_frame(bench: Bench, path: Path, overwrite: bool, progress: Progress) -> _Shown:
    from ..optics.patterns import generate_pattern
    from ..reconstruction.learned import load_model, shipped_model_for
    from .calibration import set_photon_level
    from .engine import acquire, shot

    if (name := shipped_model_for(bench.name)) is None:
        raise InputError(f"No model is shipped for {bench.name}. Use sim-slm or sim-slm-small.")
    refuse_existing(path, overwrite)
    model = load_model(name)
    calibration = model.calibration
    assert calibration.slm is not None and calibration.settling is not None
    set_photon_level(bench, calibration, model.photons, progress)
    pattern = generate_pattern(_UNSEEN_SEED, 0, model.object_shape)
    event = shot(pattern=pattern, settle_ms=calibration.settling.wait_ms)
    (frame,) = acquire(bench, [event], progress)
    result = model(frame.image)
    save_result(path, result, overwrite=overwrite, source={"simulated": True})
    caption = f"One frame at {model.photons:g} photon a pixel"
    return frame.image, caption, np.array(calibration.slm.phase_rad)[pattern], [result]


def _draw(
    frame: NDArray[Any],
    caption: str,
    truth: NDArray[Any],
    results: list[PhaseResult],
    errors_rad: dict[str, float],
) -> Figure:
    figure = Figure(figsize=(3.6 * (2 + len(results)) + 0.8, 4.6), layout="constrained")
    figure.suptitle("phasescope demo (simulated)")
    raw, *panels = figure.subplots(1, 2 + len(results))
    dim, bright = np.percentile(frame, (0.2, 99.8))
    raw.imshow(frame, cmap="gray", vmin=dim, vmax=bright)
    raw.set(title=caption, xticks=[], yticks=[])
    height, width = np.multiply(truth.shape, results[0].pixel_um)
    low, high = np.percentile(truth, (0, 99.9))
    titles = [f"{r.method}: error {errors_rad[r.method]:.3f} rad RMS" for r in results]
    phases = [result.phase for result in results]
    for axes, phase, title in zip(panels, [*phases, truth], [*titles, "Known phase"], strict=True):
        axes.imshow(phase, vmin=low - 0.1, vmax=high, extent=(0, width, height, 0))
        axes.set(title=title, xlabel="µm", yticks=[])
    figure.colorbar(panels[-1].images[0], ax=panels, label="Phase (rad)", shrink=0.85)
    return figure
