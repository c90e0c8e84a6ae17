"""The optical check: does this frame show this pattern?

A frame is fitted, by weighted least squares through the calibrated wave model, as its own pattern
plus a share of a rival: a blank, or a pattern that the SLM showed just before. In the Gaussian
limit of the photon noise, this share over its standard error is the likelihood-ratio test.
"""

import math
from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from ...optics import Calibration, WaveModel
from ...optics.patterns import generate_pattern

BLANK = "a blank"
FLUX_TOLERANCE = 0.2
LOWEST_CONTRAST = 0.5  # of the model's fringes; a bench under it needs calibrating
CONTRAST_KEPT = 0.85  # of the first test pattern's; less means that the bench has changed
FALSE_ALARM_SIGMAS = 3.0
MISS_SIGMAS = 3.5
MAX_RIVALS = 4
ALIGN_EVERY = 8
ALIGN_GAIN = 0.4
TARGET_INDEX = 10**9 + 3  # a generated pattern of good contrast, beyond the end of any sweep


@dataclass(frozen=True)
class Verdict:
    """`problem` is None for a good frame, which is `verified` if a bad one would have been seen.

    `wrong_share` is the rival's estimated share, and `contrast` the pattern's, against the model.
    `only_faint` says that low contrast is the frame's one problem.
    """

    problem: str | None
    photons: float = 0.0
    verified: bool = False
    wrong_share: float = 0.0
    contrast: float = 0.0
    shift_px: tuple[float, float] = (0.0, 0.0)
    only_faint: bool = False


@dataclass(frozen=True)
class _Fit:
    flux: float
    flux_error: float
    contrast: float
    contrast_error: float
    shares: NDArray[np.float64]
    share_errors: NDArray[np.float64]


def alignment_target(shape: tuple[int, ...]) -> NDArray[np.uint8]:
    return generate_pattern(0, TARGET_INDEX, (shape[0], shape[1]))


def tolerated_share(pattern_shape: tuple[int, int]) -> float:
    """The most of a wrong pattern that a verified frame may hold. Fewer pixels can prove less."""
    return min(max(16 / math.sqrt(math.prod(pattern_shape)), 0.1), 0.25)


class PairChecker:
    """Judges the frames of one photon level, in the order in which their patterns were shown.

    It follows the image's drift, and the contrast that this bench usually gives.
    """

    def __init__(self, calibration: Calibration, photons: float, em_gain: float) -> None:
        assert calibration.geometry is not None
        shape = calibration.geometry.object_shape
        self.tolerance = tolerated_share(shape)
        self.shift_px = (0.0, 0.0)
        self._model = WaveModel(calibration, step=math.ceil(min(shape) / 128))
        self._camera = calibration.camera(em_gain)
        self._photons = photons
        self._rivals: dict[Hashable, torch.Tensor] = {}
        self._dark_photons = 0.0
        self._first_contrast: float | None = None
        self._recent: deque[_Fit] = deque(maxlen=51)
        self._last_image: NDArray[np.uint16] | None = None
        self._followed = 0

    def judge(
        self, label: Hashable, pattern: NDArray[np.uint8], image: NDArray[np.uint16]
    ) -> Verdict:
        """`label` names the pattern: a retake has the label of the first attempt."""
        predicted = self._model.predict(pattern)
        rivals = {name: seen for name, seen in self._rivals.items() if name not in (label, BLANK)}
        rivals[BLANK] = self._model.flat
        measured = self._measure(image, predicted, self.shift_px)
        fit = self._fit(measured, predicted, list(rivals.values()))
        verdict = self._verdict(fit, list(rivals), self._is_stale(image))
        if verdict.verified:
            self._rivals.clear()
        if verdict.problem is None and fit.contrast_error < 0.1:
            self._recent.append(fit)
            self._follow_drift(measured, predicted)
        self._remember(label, predicted)
        return verdict

    def align(self, target: NDArray[np.uint8], images: Sequence[NDArray[np.uint16]]) -> Verdict:
        """Find the image's place and contrast afresh, from settled frames of a known pattern."""
        predicted = self._model.predict(target)
        self._remember("the alignment target", predicted)
        mean = torch.stack([self._measure(i, predicted, self.shift_px) for i in images]).mean(0)
        dy, dx = self._model.find_shift(mean, predicted)
        shift_px = (self.shift_px[0] + dy, self.shift_px[1] + dx)
        fits = [
            self._fit(self._measure(image, predicted, shift_px), predicted, []) for image in images
        ]
        fit = sorted(fits, key=lambda fit: fit.contrast)[len(fits) // 2]
        problem = self._flux_problem(fit)
        if problem is None and fit.contrast + 2 * fit.contrast_error < self._lowest_contrast():
            problem = (
                f"A test pattern gave {max(fit.contrast, 0):.0%} of its calibrated contrast. Is "
                "the SLM asleep, or covered by a window? If the optics have changed, calibrate."
            )
        if problem is None:
            self.shift_px = shift_px
            self._first_contrast = self._first_contrast or min(fit.contrast, 1.0)
        return Verdict(problem, fit.flux * self._photons, contrast=fit.contrast, shift_px=shift_px)

    def follow_offset(self, darks: Sequence[NDArray[np.uint16]]) -> bool:
        """A camera's offset drifts, which must not pass for light. False if the darks are lit."""
        photons = float(np.median([self._camera.photons(dark).mean() for dark in darks]))
        if is_dark := photons < self._photons / 2:
            self._dark_photons = photons
        return is_dark

    def _measure(
        self, image: NDArray[np.uint16], predicted: torch.Tensor, shift_px: tuple[float, float]
    ) -> torch.Tensor:
        """Pixels are clipped far above the brightest fringe, where only cosmic rays reach."""
        peak = 2 * self._photons * float(predicted.max())
        photons = self._camera.photons(image)
        photons -= self._dark_photons
        np.minimum(photons, peak + 8 * math.sqrt(self._camera.variance(peak + 1)), out=photons)
        return self._model.measure(photons, self._photons, shift_px)

    def _fit(
        self, measured: torch.Tensor, predicted: torch.Tensor, rivals: list[torch.Tensor]
    ) -> _Fit:
        flat = self._model.flat
        # Dark fringes get no more weight than half-lit ones: a rival would fill them with light.
        variance = self._model.variance(predicted.maximum(flat / 2), self._photons, self._camera)
        columns = [flat, predicted - flat, measured, *(rival - predicted for rival in rivals)]
        whitened = (torch.stack(columns) * variance.rsqrt()).flatten(1).double()
        return _solve((whitened @ whitened.T).numpy(), *self._usual_contrast())

    def _usual_contrast(self) -> tuple[float, float]:
        """Its median, and how much it varies between patterns because the model is not exact."""
        if len(self._recent) < 15:
            return self._first_contrast or 1.0, 0.01
        contrasts, errors = np.array([(f.contrast, f.contrast_error) for f in self._recent]).T
        usual = float(np.median(contrasts))
        spread = 1.48 * np.median(np.abs(contrasts - usual))
        beyond_noise = math.sqrt(max(spread**2 - 2 * np.median(errors) ** 2, 0))
        return max(usual, self._lowest_contrast()), min(max(beyond_noise, 0.005), 0.1)

    def _lowest_contrast(self) -> float:
        return max(LOWEST_CONTRAST, CONTRAST_KEPT * (self._first_contrast or 0))

    def _verdict(self, fit: _Fit, rivals: list[Hashable], stale: bool) -> Verdict:
        limits = np.maximum(self.tolerance / 2, FALSE_ALARM_SIGMAS * fit.share_errors)
        found = [rivals[k] for k in np.argsort(-fit.shares) if fit.shares[k] > limits[k]]
        problem = "The camera repeated its last frame." if stale else self._flux_problem(fit)
        only_faint = problem is None and found == [BLANK] and fit.contrast > LOWEST_CONTRAST / 2
        if problem is None and found:
            share = min(fit.shares[rivals.index(found[0])], 1)
            problem = f"The frame shows {share:.0%} of {found[0]}."
        telling = bool((limits + MISS_SIGMAS * fit.share_errors <= self.tolerance).all())
        return Verdict(
            problem,
            photons=fit.flux * self._photons,
            verified=problem is None and telling,
            wrong_share=float(fit.shares[np.argmax(fit.shares / limits)]),
            contrast=fit.contrast,
            shift_px=self.shift_px,
            only_faint=only_faint,
        )

    def _flux_problem(self, fit: _Fit) -> str | None:
        if abs(fit.flux - 1) <= FLUX_TOLERANCE + FALSE_ALARM_SIGMAS * fit.flux_error:
            return None
        advice = "Is the laser on, and its path clear" if fit.flux < 1 else "Is there stray light"
        return f"The frame has {max(fit.flux, 0):.0%} of the light that it should. {advice}?"

    def _is_stale(self, image: NDArray[np.uint16]) -> bool:
        """No two exposures have the same noise."""
        last, self._last_image = self._last_image, image
        return last is not None and np.array_equal(last, image) and bool(image.std() > 0)

    def _remember(self, label: Hashable, predicted: torch.Tensor) -> None:
        """The first rival is the last pattern known to have been shown; a stuck SLM keeps it."""
        self._rivals[label] = predicted
        if len(self._rivals) > MAX_RIVALS:
            del self._rivals[list(self._rivals)[1]]

    def _follow_drift(self, measured: torch.Tensor, predicted: torch.Tensor) -> None:
        self._followed += 1
        if self._followed % ALIGN_EVERY == 0:
            step = np.clip(self._model.find_shift(measured, predicted), -1, 1) * ALIGN_GAIN
            self.shift_px = (self.shift_px[0] + float(step[0]), self.shift_px[1] + float(step[1]))


def _solve(gram: NDArray[np.float64], usual: float, scatter: float) -> _Fit:
    """From the inner products of beam, fringes, frame, and each rival minus the prediction.

    frame = flux · (beam + contrast · (fringes + share · rival)), where the flux is free and the
    contrast lies within `scatter` of the `usual` one.
    """
    beam, fringes, frame = 0, 1, 2
    tiny = 1e-9
    covariance = np.linalg.inv(gram[:2, :2] + tiny * np.eye(2))
    flux, strength = covariance @ gram[:2, frame]
    flux_error, strength_error = np.sqrt(covariance.diagonal())
    scale = max(flux, 0.1)

    # The two nuisances are eliminated from the normal equations, one with its prior.
    nuisances = np.linalg.inv(gram[:2, :2] + np.diag([tiny, (scale * scatter) ** -2]))
    reduced = gram - gram[:, [beam, fringes]] @ nuisances @ gram[[beam, fringes]]
    excess = reduced[3:, frame] - scale * usual * reduced[3:, fringes]
    information = reduced.diagonal()[3:].clip(min=tiny)
    return _Fit(
        float(flux),
        float(flux_error),
        float(strength / scale),
        float(strength_error / scale),
        shares=excess / (information * scale * usual),
        share_errors=1 / (np.sqrt(information) * scale * usual),
    )
