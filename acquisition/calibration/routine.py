"""Runs the measurements in the order in which they need each other, saving each as it is made."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ...devices import Bench
from ...optics import Calibration, CameraResponse, Geometry, InputError, Progress
from .beam import BrightView
from .camera import measure_camera, measure_em_gain
from .flux import measure_flux
from .geometry import measure_geometry, still_fits
from .levels import choose_gain, working_gain
from .plots import Plot
from .probe import Probe, probing
from .settling import measure_settling
from .slm_curves import CameraSide, direction_of, measure_curves, plot_curves, with_sign
from .store import blank_calibration, calibration_path, load_calibration, save_calibration
from .summary import summarise
from .targets import nominal_geometry

PARTS = ("camera", "flux", "settling", "slm")


@dataclass(frozen=True)
class CalibrationReport:
    """`rows` are (what, value) in words. `path` is the saved file, with the `plots` beside it."""

    calibration: Calibration
    rows: list[tuple[str, str]]
    plots: list[Path]
    path: Path


def calibrate(
    bench: Bench,
    *,
    parts: Collection[str] | None = None,
    em_gain: float | None = None,
    camera_side: CameraSide | None = None,
    progress: Progress | None = None,
) -> CalibrationReport:
    """Measure `parts` anew (by default all that the bench has), and whatever else is lacking.

    `camera_side` says whether the camera stands beyond the SLM's image or before it.
    """
    if unknown := set(parts or ()) - set(PARTS):
        raise InputError(f"{min(unknown)!r} cannot be measured. Choose from {', '.join(PARTS)}.")
    if camera_side not in (None, "beyond", "before"):
        raise InputError(f"The camera's side is 'beyond' or 'before', not {camera_side!r}.")
    if camera_side or {"settling", "slm"} & set(parts or ()):
        bench.require_slm("Calibrating the SLM")
    gains = [working_gain(bench) if em_gain is None else _checked_gain(bench, em_gain)]
    saved = load_calibration(bench)
    if saved and em_gain is None:
        # The register ages at every gain, also at those that only bright levels use.
        highest = bench.require_camera("Calibration").max_em_gain
        gains += [known.em_gain for known in saved.responses if known.em_gain <= highest]
    with probing(bench, progress) as probe:
        session = _Session(probe, saved, PARTS if parts is None else parts, camera_side)
        calibration = session.run(gains, photons=())
    path = calibration_path(bench)
    plots = sorted(path.parent.glob("*.png"))
    return CalibrationReport(calibration, summarise(calibration), plots, path)


def ensure_calibration(
    bench: Bench, photons: Sequence[float] = (), progress: Progress | None = None
) -> Calibration:
    """The saved calibration, with whatever it lacks for these photon levels measured and saved.

    The SLM is measured again if it no longer lies where the saved calibration has it.
    """
    with probing(bench, progress) as probe:
        session = _Session(probe, load_calibration(bench), anew=(), camera_side=None)
        return session.run([] if photons else [working_gain(bench)], photons)


def _checked_gain(bench: Bench, em_gain: float) -> float:
    camera = bench.require_camera("Calibration")
    highest = camera.max_em_gain if camera.has_em_gain else 1
    if not 1 <= em_gain <= highest:
        raise InputError(f"This bench's EM gain runs from 1 to {highest:g}, not to {em_gain:g}.")
    return float(round(em_gain))


class _Session:
    def __init__(
        self,
        probe: Probe,
        saved: Calibration | None,
        anew: Collection[str],
        camera_side: CameraSide | None,
    ) -> None:
        self._bench, self._progress, self._probe = probe.bench, probe.progress, probe
        self._path = calibration_path(self._bench)
        self._known = saved or blank_calibration(self._bench)
        self._anew = anew
        self._camera_side: CameraSide | None = camera_side

    def run(self, gains: Sequence[float], photons: Sequence[float]) -> Calibration:
        has_slm = self._bench.slm is not None
        nominal = nominal_geometry(self._bench) if has_slm else None
        self._progress.update(0, "Waiting for the camera to cool")
        self._probe.camera.wait_until_cold(self._progress.part(0, 0.02))
        self._probe.blank_slm(self._known.settling.wait_ms if self._known.settling else 500.0)
        if self._wants("camera", self._known.has_camera(1), 0.02, "Measuring the camera"):
            self._keep_camera(*measure_camera(self._probe))
        plain = self._known.camera(1)
        gains = [*gains, *(choose_gain(self._bench, self._known, level) for level in photons)]
        if self._wants("flux", self._known.flux is not None, 0.1, "Measuring the ND filter"):
            flux, plot = measure_flux(self._probe, plain)
            self._keep("flux", plot, flux=flux)
        for gain in sorted(set(gains) - {1}):
            if self._wants("camera", self._known.has_camera(gain), 0.2, "Measuring the EM gain"):
                self._keep_camera(*measure_em_gain(self._probe, plain, gain))
        if nominal is not None:
            if self._wants("settling", self._known.settling is not None, 0.3, "Timing the SLM"):
                settling, plot = measure_settling(self._probe, plain)
                self._keep("settling", plot, settling=settling)
            self._measure_slm(plain, nominal)
            self._probe.blank_slm(0)
        self._progress.update(1, "Calibrated")
        return self._known

    def _wants(self, part: str, is_known: bool, done: float, message: str) -> bool:
        if wanted := part in self._anew or not is_known:
            self._progress.update(done, message)
        return wanted

    def _measure_slm(self, plain: CameraResponse, nominal: Geometry) -> None:
        known = self._known
        assert known.settling is not None
        self._progress.update(0.45, "Looking for the SLM")
        view = BrightView(self._probe, plain, known.settling)
        direction = stated = self._bench.require_slm("Calibrating the SLM").config.direction
        if direction is None and known.sign_verified and known.slm is not None:
            direction = direction_of(known.slm)  # it is the SLM's own, wherever the camera moves
        plots = []
        is_whole = known.slm is not None and known.beam is not None
        if "slm" in self._anew or not (
            is_whole and known.geometry is not None and still_fits(view, known.geometry)
        ):
            geometry, plot = measure_geometry(view, nominal, self._progress.part(0.5, 0.75))
            slm = measure_curves(view, geometry, self._progress.part(0.75, 0.98))
            known = _stamped(known, "slm", slm=slm, geometry=geometry, beam=view.beam)
            plots = [plot, view.plot()]
        by_side = with_sign(known, self._camera_side, direction)
        known = by_side if stated is None else with_sign(known, None, stated)
        if known != self._known and known.slm is not None:
            self._save(known, *plots, plot_curves(known.slm, known.sign_verified))
        if known != by_side:
            raise InputError(
                f"A camera {self._camera_side} the SLM's image contradicts direction = {stated} in "
                "the bench file's [slm]. The calibration was saved by the bench file: correct "
                "whichever is wrong."
            )

    def _keep_camera(self, response: CameraResponse, plot: Plot) -> None:
        others = [known for known in self._known.responses if known.em_gain != response.em_gain]
        responses = sorted([*others, response], key=lambda known: known.em_gain)
        self._keep(f"camera at gain {response.em_gain:g}", plot, responses=responses)

    def _keep(self, part: str, plot: Plot, **values: Any) -> None:
        self._save(_stamped(self._known, part, **values), plot)

    def _save(self, calibration: Calibration, *plots: Plot) -> None:
        self._known = calibration
        save_calibration(self._path, calibration)
        for plot in plots:
            plot.save(self._path.parent, calibration.simulated)


def _stamped(calibration: Calibration, part: str, **values: Any) -> Calibration:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return calibration.replace(measured_at=calibration.measured_at | {part: now}, **values)
