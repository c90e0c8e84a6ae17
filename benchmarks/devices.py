"""What deadlines, read-back and the safety rules cost, beside the hardware's own time."""

import time

import numpy as np
from timing import elapsed_s, median_s, table

from phasescope.devices import load_bench, open_bench, replay_bench

FRAME_MS = 1000 / 30
MOVES = 30


def replaying(side):
    frames = np.random.default_rng(0).integers(400, 9000, (4, side, side), np.uint16)
    # With EM gain on, every frame is also inspected for saturation.
    config = replay_bench(frames, exposure_ms=FRAME_MS, overrides={"camera": {"em_gain": 100}})
    bench = open_bench(config, realtime=True)
    bench.light_on()
    return bench


def camera_rows():
    for side in (256, 1024, 2048):
        with replaying(side) as bench:
            camera, core = bench.camera, bench.camera._core
            bare_s = median_s(core.snap, 30)
            snap_s = median_s(camera.snap, 30)
            camera.start_live()
            first = camera.newest_frame()
            time.sleep(3)
            last = camera.newest_frame()
        live_ms = 1000 * (last.arrived_s - first.arrived_s) / (last.index - first.index)
        shares = (FRAME_MS / ms for ms in (1000 * bare_s, 1000 * snap_s, live_ms))
        yield f"{side}²", *(f"{share:.1%}" for share in shares)


def stage_rows():
    for move_ms in (2, 12, 45):
        overrides = {"simulator": {"stage_move_ms": move_ms}, "stage": {"settle_ms": 0}}
        with open_bench(load_bench("sim", overrides), realtime=True) as bench:
            stage, core = bench.stage, bench.stage._core

            def bare_move(z_um, core=core, label=stage._label):
                core.setPosition(label, z_um)
                core.waitForDevice(label)

            shares = [
                move_ms / 1000 * MOVES / sum(timed_move(move, step) for step in range(MOVES))
                for move in (bare_move, stage.move_to)
            ]
        yield f"{move_ms} ms", *(f"{share:.1%}" for share in shares)


def timed_move(move, step):
    return elapsed_s(lambda: move(0.05 * (step % 2)))


if __name__ == "__main__":
    print("Share of a 30 frames/s camera's rate\n")
    table(["Frame", "Bare UniMMCore", "camera.snap", "Live view"], camera_rows())
    print("Share of the stage's rate\n")
    table(["A move takes", "Bare UniMMCore", "stage.move_to"], stage_rows())
