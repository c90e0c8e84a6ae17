"""The page to read in the morning: one HTML file in the run."""

from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ...optics import Calibration, PhasescopeError
from ...storage import Verification, atomic_output
from ...storage.sweep import DARKS, REFERENCES, SPLITS, SweepRun
from .check import tolerated_share
from .history import MAX_LISTED, History
from .report_figures import night_plot, thumbnail

REPORT = "report.html"
SAMPLES = 4
USUAL_CONTRAST = 0.8


def write_report(path: str | Path, verification: Verification | None = None) -> Path:
    """Without a `verification`, the verdict rests on the journal alone, and says so."""
    sweep = SweepRun(path)
    history = History(sweep.run)
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    pages.filters["clock"] = lambda s: f"{datetime.fromtimestamp(s):%Y-%m-%d %H:%M:%S}"
    pages.filters["commas"] = "{:,}".format
    template = Path(__file__).with_name(REPORT).read_text(encoding="utf-8")
    names = sweep.names
    page = pages.from_string(template).render(
        sweep=sweep,
        header=sweep.run.header,
        history=history,
        verification=verification,
        names=names,
        warnings=_warnings(sweep, history),
        levels=[_level(sweep, history, level) for level in range(len(sweep.photons))],
        darks=len(sweep.run.indices(DARKS)),
        references=len(sweep.run.indices(REFERENCES)),
        tolerance=f"{tolerated_share(sweep.pattern_shape):.0%}",
        plot=night_plot(history, sweep.photons) if history.present.any() else None,
    )
    with atomic_output(sweep.path / REPORT, overwrite=True) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
    return sweep.path / REPORT


def _warnings(sweep: SweepRun, history: History) -> list[str]:
    warnings = list(Calibration.from_json(sweep.calibration).notes)
    taken = int(history.present.sum())
    if history.unverifiable > max(taken / 10, 2):
        warnings.append(
            f"{history.unverifiable:,} of {taken:,} pairs are unverifiable: at this photon level "
            "their patterns are too like a blank or the pattern before."
        )
    if history.retake_causes["check"] > max(taken / 10, 2):
        warnings.append(
            "Over a tenth of the pairs were retaken. If frames often show the pattern before, the "
            "SLM has become slower: run `phasescope calibrate --only settling`."
        )
    if history.lit_darks:
        warnings.append(
            f"{history.lit_darks:,} darks hold over half as much light as a frame. Check that the "
            "shutter closes and that no room light reaches the camera."
        )
    contrasts = history.pairs["contrast"][history.pairs["verified"]]
    if len(contrasts) and np.median(contrasts) < USUAL_CONTRAST:
        warnings.append(
            f"The fringes have only {np.median(contrasts):.0%} of the calibrated model's contrast. "
            "Run `phasescope calibrate` before the next sweep."
        )
    return warnings


def _level(sweep: SweepRun, history: History, level: int) -> dict[str, Any]:
    taken = np.flatnonzero(history.present[:, level])
    pairs = history.pairs[taken, level]
    unverifiable = taken[~pairs["verified"]].tolist()
    evenly = np.unique(np.linspace(0, len(taken) - 1, min(SAMPLES, len(taken))).astype(int))
    return {
        "photons": f"{sweep.photons[level]:g}",
        "pairs": len(taken),
        "flux": f"{pairs['photons'].mean():.4g} ± {pairs['photons'].std():.2g}"
        if len(taken)
        else "",
        "splits": [len(sweep.indices(level, split)) for split in SPLITS],
        "unverifiable": len(unverifiable),
        "first_unverifiable": unverifiable[:MAX_LISTED],
        "samples": [sample for t in taken[evenly].tolist() if (sample := _sample(sweep, t, level))],
    }


def _sample(sweep: SweepRun, t: int, level: int) -> dict[str, Any] | None:
    try:
        pattern, frame = sweep.pattern(t), sweep.frame(t, level)
    except PhasescopeError:  # damage is the verification's to report
        return None
    return {"t": t, "pattern": thumbnail(pattern, False), "frame": thumbnail(frame, True)}
