"""Live phase through the real window, with a camera that replays frames at 30 a second.

Without a screen: xvfb-run -a -s "-screen 0 1366x768x24" python benchmarks/live.py
With --minutes N it instead runs live phase that long and reports the memory in use.
"""

import argparse
import os
import statistics
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import psutil
from timing import table
from waiting import Heartbeat, run_for, run_until

from phasescope.acquisition.live import RollingStack
from phasescope.acquisition.sweep import SweepPlan, run_sweep
from phasescope.devices import load_bench, open_bench, replay_bench
from phasescope.gui.event_loop import responsive
from phasescope.gui.window import open_window

FRAME_RATE = 30
MEASURE_S = 5


@cache
def recorded(side):
    """The simulator's frames from -16 to 16 µm, played by the stage's position."""
    with open_bench(load_bench("sim", {"camera": {"sensor_shape": [side, side]}})) as bench:
        bench.light_on()
        z_um = np.array([-16, -8, -4, -2, -1, 0, 1, 2, 4, 8, 16])
        frames = [(bench.stage.approach(z), bench.camera.snap())[1] for z in z_um]
    dark = np.full((side, side), 100, np.uint16)
    return z_um, frames, dark


def replaying(side, move_ms, window):
    z_um, frames, dark = recorded(side)

    def play(state):
        bench = window.session.bench
        lit = bench is not None and bench.shutter.is_open
        return frames[np.abs(z_um - state.z_um).argmin()] if lit else dark

    overrides = {
        "camera": {"sensor_shape": [side, side], "timeout_s": 2},
        "stage": {"settle_ms": 0, "backlash_um": 0},
        "simulator": {"stage_move_ms": move_ms},
    }
    return replay_bench(play, exposure_ms=1000 / FRAME_RATE, overrides=overrides)


@contextmanager
def live_phase(window, side, mode="Rolling stack", move_ms=0):
    session, panel = window.session, window.live
    session.connect_bench(replaying(side, move_ms, window))
    run_until(lambda: not session.waiting)
    window.show_panel(panel)
    panel.mode.setCurrentText(mode)
    run_for(0.3)
    panel.start.click()
    run_until(lambda: len(panel.shown) >= 15)
    assert panel.shown, window.notice.text()
    panel.shown.clear()
    yield
    session.connect_bench(None)
    run_until(lambda: not session.waiting)


def measure(window, label):
    window.live.shown.clear()
    drawn, paints = window.workspace.viewer.window._qt_viewer.canvas.events.draw, []
    counting = drawn.connect(lambda _: paints.append(None))
    heartbeat = Heartbeat()
    run_for(MEASURE_S)
    drawn.disconnect(counting)
    times, delays = zip(*window.live.shown, strict=True)
    rate = (len(times) - 1) / (times[-1] - times[0])
    side = window.session.bench.camera.shape[0]
    delay_ms = 1000 * statistics.median(delays)
    figures = (
        f"{rate:.1f}",
        f"{rate / FRAME_RATE:.0%}",
        f"{delay_ms:.0f}",
        f"{len(paints) / MEASURE_S:.1f}",
        str(heartbeat),
    )
    return [label, f"{side}²", *figures]


def rates(window):
    for side in (512, 1024):
        for mode in ("Rolling stack", "Single frame"):
            with live_phase(window, side, mode):
                yield measure(window, mode)
        with live_phase(window, side, move_ms=50):
            row = measure(window, "")
            stacks = float(row[2]) / RollingStack().planes
            yield [f"Rolling stack, 50 ms moves: {stacks:.2f} whole stacks/s", *row[1:]]


def stalls(window, folder):
    """The longest stall from each click to the job's end, with live phase running where it can."""
    session, stack, train = window.session, window.stack, window.train
    stack.folder.set_path(folder)
    with live_phase(window, 512):
        window.show_panel(stack)
        run_for(0.3)
        heartbeat = Heartbeat()
        stack.acquire.click()
        run_until(lambda: not stack.job.running)
        yield "A z-stack", str(heartbeat)
        assert stack.refining.running, stack.job.message.text()
        heartbeat = Heartbeat()
        run_until(lambda: not stack.refining.running, 30)
        yield "Refinement", str(heartbeat)

    with open_bench("sim-slm-small") as bench:
        run_sweep(folder / "sweep.ome.zarr", bench, SweepPlan(count=60))
    with live_phase(window, 512):
        train.use_run(folder / "sweep.ome.zarr")
        train.minutes.setValue(0.1)
        window.show_panel(train)
        run_for(0.3)
        heartbeat = Heartbeat()
        train.start.click()
        run_until(lambda: not train.job.running, 20)
        yield "Training, beside live phase at 512²", str(heartbeat)
        assert train.job.message.tone != "error", train.job.message.text()

        heartbeat, faults = Heartbeat(), session.bench.simulator.faults
        faults.camera_hung = True
        run_for(1)
        window.toolbar.stop.click()
        run_until(lambda: not session.waiting)
        yield "A hung camera, then Stop", str(heartbeat)
        faults.camera_hung = False


def memory(window, minutes):
    process = psutil.Process()
    with live_phase(window, 1024):
        for tenth in range(1, 11):
            run_for(6 * minutes)
            yield f"{minutes * tenth / 10:g}", f"{process.memory_info().rss / 1e6:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float)
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PHASESCOPE_HOME"] = folder
        window = open_window("sim")
        window.main.resize(1366, 768)
        with responsive():
            if minutes:
                table(["Minutes of live phase at 1024²", "Memory (MB)"], memory(window, minutes))
            else:
                columns = ["Mode", "Frame", "Updates/s", "Of the camera's rate", "Delay (ms)"]
                table([*columns, "Repaints/s", "Longest stall (ms)"], rates(window))
                table(["During", "Longest stall (ms)"], stalls(window, Path(folder)))
        window.shut_down()


if __name__ == "__main__":
    main()
