"""Counts what a sweep gets wrong on a faulty simulated bench, and what kills cost it.

python benchmarks/sweep_faults.py [--pairs 10000] [--kills 100] [--bench B] [--patterns DIR]
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from timing import table

from phasescope.acquisition.calibration import ensure_calibration
from phasescope.acquisition.sweep import SweepPlan, run_sweep
from phasescope.acquisition.sweep.check import tolerated_share
from phasescope.storage import verify_run

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.sweeps import FAULTS, Witness, journalled, kill_repeatedly, slm_bench


def faulty_night(folder, options):
    with slm_bench(options.bench, **FAULTS) as bench:
        ensure_calibration(bench, [1])
        witness = Witness(bench)
        summary = run_sweep(
            folder / "night.ome.zarr", bench, SweepPlan(options.patterns, options.pairs)
        )
        audit, limit = witness.audit(summary.path), tolerated_share(bench.slm.config.pattern_shape)
    yield f"Pairs on {options.bench} at 1 photon", summary.expected
    yield "Missing", audit.missing
    yield f"Mislabelled (over {limit:.0%} of a wrong pattern)", (audit.saved > limit).sum()
    yield "Largest wrong share in a saved frame", f"{audit.saved.max():.1%}"
    yield "Mislabelled frames that were caught", (audit.discarded > limit).sum()
    yield "Retakes of all kinds", summary.retakes
    yield "Needless retakes (under 5% of a wrong pattern)", audit.needless_retakes
    yield "Unverifiable", summary.unverifiable


def killed_night(folder, options):
    path, count = folder / "killed.ome.zarr", 25 * options.kills + 100
    arguments = ["--bench", "sim-slm-small", "--count", str(count)]
    seen = kill_repeatedly(path, arguments, options.kills, longest_s=0.7)
    with slm_bench() as bench:
        run_sweep(path, bench, resume=True)
    yield "SIGKILLs", options.kills
    yield "Frames journalled before the last", len(seen)
    yield "Of those, lost or changed", len(seen.items() - journalled(path).items())
    yield "The resumed run verifies", verify_run(path).ok


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=5)
    parser.add_argument("--bench", default="sim-slm-small")
    parser.add_argument("--patterns", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PHASESCOPE_HOME"] = folder
        for night, wanted in ((faulty_night, options.pairs), (killed_night, options.kills)):
            if wanted:
                table(("What", "Count"), night(Path(folder), options))


if __name__ == "__main__":
    main()
