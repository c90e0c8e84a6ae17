"""Sweeps on the simulated bench, judged against what its SLM really showed."""

import contextlib
import io
import multiprocessing
import random
import time
import zlib
from dataclasses import dataclass

import numpy as np

from phasescope.cli.app import main
from phasescope.devices import load_bench, open_bench
from phasescope.storage import Run, SweepRun

FAULTS = {
    "slm_lag_rate": 0.1,
    "slm_lag_s": 0.08,  # up to the settling time and more, so that blends of every share occur
    "slm_stick_rate": 0.02,
    "dropped_frame_rate": 0.02,
    "timeout_rate": 0.05,
}


def slm_bench(base="sim-slm-small", **faults):
    return open_bench(load_bench(base, {"simulator": {"faults": faults}}))


def checksum(image):
    return zlib.crc32(np.ascontiguousarray(image).data)


class Witness:
    """Notes, for every frame, the share of it that shows another pattern than the last one sent."""

    def __init__(self, bench):
        self.exposures = {}
        self._bench, self._sent = bench, None
        self._show, self._snap = bench.slm.show_centred, bench.camera.snap
        bench.slm.show_centred, bench.camera.snap = self._watched_show, self._watched_snap

    def _watched_show(self, pattern):
        self._sent = pattern
        self._show(pattern)

    def _watched_snap(self):
        image = self._snap()
        (height, width), (rows, columns) = (
            self._bench.slm.shape,
            self._bench.slm.config.pattern_shape,
        )
        top, left = (height - rows) // 2, (width - columns) // 2
        shares = {}
        for shown in self._bench.simulator.last_state.slm:
            key = checksum(shown.pattern[top : top + rows, left : left + columns])
            shares[key] = shares.get(key, 0) + shown.share
        is_pair = self._bench.simulator.shutter_open and np.any(self._sent)
        sent = checksum(self._sent) if is_pair else None
        self.exposures[checksum(image)] = (sent, shares)
        return image

    def audit(self, path):
        sweep = SweepRun(path)
        patterns = {t: checksum(sweep.pattern(t)) for t in sweep.run.indices("patterns")}
        saved = {
            sweep.run.record(t, level)["crc32"]: t
            for level in range(len(sweep.photons))
            for t in sweep.indices(level)
        }
        known = set(patterns.values())
        return Audit(
            missing=sweep.run.expected - len(saved),
            saved=np.array(
                [1 - self.exposures[frame][1].get(patterns[t], 0) for frame, t in saved.items()]
            ),
            discarded=np.array(
                [
                    1 - shares.get(sent, 0)
                    for frame, (sent, shares) in self.exposures.items()
                    if sent in known and frame not in saved
                ]
            ),
        )


@dataclass
class Audit:
    """The true share of wrong patterns in each frame that was saved, and each that was not."""

    missing: int
    saved: np.ndarray
    discarded: np.ndarray

    @property
    def needless_retakes(self):
        return int((self.discarded < 0.05).sum())


def journalled(path):
    if not (path / "journal.jsonl").exists():
        return {}
    return {tuple(line["index"]): line["crc32"] for line in Run(path).records("frame")}


def _quiet_command(arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        main(arguments)


def _wait_for_a_frame(path, sweep, frames_before):
    run = None
    while sweep.is_alive() and not (run and run.frame_count > frames_before):
        time.sleep(0.05)
        if run:
            run.refresh()
        elif path.exists():
            run = Run(path)


def kill_repeatedly(path, arguments, kills, longest_s, seed=0):
    """Starts `phasescope sweep --resume` `kills` times, and kills it at a random moment.

    One kill in four falls in the start-up, and the rest up to `longest_s` after a new frame.
    Returns the checksum of each frame that was in the journal at any kill.
    """
    rng, seen = random.Random(seed), {}
    can_fork = "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if can_fork else "spawn")
    context.set_forkserver_preload(
        ["phasescope.acquisition.sweep.session"]
    )  # saves seconds a start
    command = ["sweep", str(path), *arguments, "--resume"]
    for kill in range(kills):
        sweep = context.Process(target=_quiet_command, args=(command,))
        sweep.start()
        try:
            if kill % 4:
                _wait_for_a_frame(path, sweep, len(seen))
            time.sleep(rng.uniform(0, longest_s))
            assert sweep.is_alive(), "the sweep ended by itself"
        finally:
            sweep.kill()
            sweep.join()
        now = journalled(path)
        assert seen.items() <= now.items(), "a journalled frame was lost or changed"
        seen = now
    return seen
