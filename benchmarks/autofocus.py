"""How often autofocus and the live focus aid are right, on random simulated benches."""

import sys

import numpy as np
from timing import table

from phasescope.acquisition import RollingStack, acquire, autofocus, shot
from phasescope.devices import load_bench, open_bench
from phasescope.reconstruction.focus_aid import FocusAid


def trial(seed, sample):
    """The errors of autofocus and of the aid in depths of field, or NaN for "unknown"."""
    with open_bench(load_bench("sim", {"simulator": {"seed": seed}})) as bench:
        focus_um = np.random.default_rng(seed).uniform(-50, 50)
        bench.simulator.path.set_sample(sample)
        bench.simulator.path.focus_um = focus_um
        planes = RollingStack().planes_um(bench)
        frames = [frame.image for frame in acquire(bench, [shot(z_um=z) for z in planes])]
        hint_um = FocusAid(bench.camera.shape, planes, bench.optics)(frames)
        outcome = autofocus(bench)
        found_um = np.array([outcome.z_um if outcome.found else None, hint_um], dtype=float)
        return abs(found_um - focus_um) / bench.optics.depth_of_field_um


def rows(trials):
    for sample, count in (("cells", trials), ("absorbing", trials // 5), ("empty", trials // 5)):
        errors = np.array([trial(1000 + seed, sample) for seed in range(count)])
        for name, error in zip(("Autofocus", "Focus aid"), errors.T, strict=True):
            counts = [(error <= 0.5).sum(), (error > 0.5).sum(), np.isnan(error).sum()]
            yield name, sample, count, *counts


if __name__ == "__main__":
    columns = ["", "Sample", "Trials", "Within ±½ depth of field", "Further off", "Unknown"]
    table(columns, rows(int(sys.argv[1]) if len(sys.argv) > 1 else 100))
