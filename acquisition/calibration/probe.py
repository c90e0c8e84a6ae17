"""Takes the frames that measurements ask for, in spite of dropped frames and a wayward SLM."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from ...devices import Bench, DeviceError
from ...optics import PhasescopeError, Progress
from ..engine import Engine, shot

Image = NDArray[np.float32]
Pattern = NDArray[np.uint8]

_ATTEMPTS = 12
_PATIENCE_S = 20.0
_SHORT_EXPOSURES_MS = (0.1, 1.0, 4.0, 12.0, 40.0, 120.0)
_CONVINCING_SHOWINGS = 5
_MOST_SHOWINGS = 12
_STEADY = 0.04  # two frames of one pattern differ by less than this share of a change of pattern


class CalibrationError(PhasescopeError):
    """The bench did not behave in a way that can be measured."""


@dataclass(frozen=True)
class LightSetting:
    """`optical_density` is None on a bench with no ND filter. `photons` is 0 if unknown."""

    optical_density: float | None
    exposure_ms: float
    em_gain: float = 1.0
    photons: float = 0.0


def mean_level(frames: list[Image]) -> float:
    """The median of the frames' means, which a cosmic ray in one of them does not move."""
    return float(np.median([frame.mean(dtype=np.float64) for frame in frames]))


@contextmanager
def probing(bench: Bench, progress: Progress | None) -> Iterator[Probe]:
    """Ends with the bench safe and, unless it failed, with the settings that it was found with."""
    camera, attenuator = bench.require_camera("Calibration"), bench.attenuator
    exposure_ms, em_gain = camera.exposure_ms, camera.wanted_em_gain
    # With no shutter the filter rests on its darkest setting, which nobody chose.
    density = attenuator and (attenuator.density if bench.shutter else attenuator.config.density)
    with Engine(bench, progress) as engine:
        camera.set_em_gain(1)
        probe = Probe(engine)
        yield probe
        camera.set_em_gain(1)
        camera.set_exposure_ms(exposure_ms)
        if attenuator and density is not None:
            probe.retrying(lambda: attenuator.set_density(density))
    camera.wanted_em_gain = em_gain


class Probe:
    def __init__(self, engine: Engine) -> None:
        self.bench, self.progress = engine.bench, engine.progress
        self.camera = self.bench.require_camera("Calibration")
        self._engine = engine
        self._last_seen: Image | None = None

    @cached_property
    def shortest_ms(self) -> float:
        """Cameras do not say how short an exposure they can take, so this tries."""
        for exposure_ms in _SHORT_EXPOSURES_MS[:-1]:
            with suppress(DeviceError):
                return max(self.camera.set_exposure_ms(exposure_ms), exposure_ms)
        return self.camera.set_exposure_ms(_SHORT_EXPOSURES_MS[-1])

    @property
    def densities(self) -> list[float | None]:
        """The ND filter's settings from dark to light; a disc's about half a density apart."""
        if (attenuator := self.bench.attenuator) is None:
            return [None]
        lightest, darkest = attenuator.density_range
        steps = np.linspace(lightest, darkest, round(2 * (darkest - lightest)) + 2)
        densities = attenuator.densities or steps.round(2).clip(lightest, darkest).tolist()
        return [*sorted(set(densities), reverse=True)]

    def frame(
        self,
        light: LightSetting,
        pattern: Pattern | None = None,
        settle_ms: float = 0.0,
        dark: bool = False,
    ) -> Image:
        """Raw counts."""
        event = shot(
            exposure_ms=light.exposure_ms,
            em_gain=light.em_gain,
            optical_density=light.optical_density,
            pattern=pattern,
            settle_ms=settle_ms,
            dark=dark,
        )
        return self.retrying(lambda: self._engine.take(event)).image.astype(np.float32)

    def retrying[T](self, action: Callable[[], T]) -> T:
        """A device that fails twice running is connected afresh."""
        deadline, failures = time.monotonic() + _PATIENCE_S, 0
        while True:
            try:
                return action()
            except DeviceError as error:
                failures += 1
                if failures == _ATTEMPTS or time.monotonic() > deadline:
                    raise
                if failures > 1:
                    with suppress(DeviceError):
                        self._engine.rest()
                        self.bench.reconnect(error.device)

    def frames(self, light: LightSetting, count: int) -> list[Image]:
        return [self.frame(light) for _ in range(count)]

    def darks(self, light: LightSetting, count: int) -> list[Image]:
        """With no shutter, these are the dimmest frames that the bench can give."""
        if self.bench.shutter is not None:
            return [self.frame(light, dark=True) for _ in range(count)]
        return self.frames(self._dimmest(light.em_gain), count)

    def dark_level(self, light: LightSetting) -> float:
        """The mean count with no light. With no shutter, it is extrapolated to no exposure."""
        level = mean_level(self.darks(light, 3))
        if self.bench.shutter is not None:
            return level
        dimmest = self._dimmest(light.em_gain)
        longer = mean_level(self.frames(replace(dimmest, exposure_ms=3 * dimmest.exposure_ms), 3))
        return level - (longer - level) / 2

    def _dimmest(self, em_gain: float) -> LightSetting:
        return LightSetting(self.densities[0], self.shortest_ms, em_gain)

    def blank_slm(self, wait_ms: float) -> None:
        """Shown more than once, in case the SLM misses it."""
        if (slm := self.bench.slm) is not None:
            for _ in range(3):
                self.retrying(lambda: slm.fill(0))
                self.bench.sleep(wait_ms / 1000, self.progress)
        self._last_seen = None

    def settled(self, light: LightSetting, pattern: Pattern, wait_ms: float) -> Image:
        """The mean of two frames that agree. The pattern is shown anew for each, ever longer.

        Frames that look like the pattern before are believed only after several showings.
        """
        image, closest = self.frame(light, pattern, wait_ms), math.inf
        for showing in range(2, _MOST_SHOWINGS + 1):
            before, image = image, self.frame(light, pattern, wait_ms * showing)
            apart = _distance(before, image)
            closest = min(closest, apart)
            change = 0.0 if self._last_seen is None else _distance(image, self._last_seen)
            is_new = apart < _STEADY * change
            if is_new or (showing >= _CONVINCING_SHOWINGS and apart <= 2 * closest):
                self._last_seen = image
                return np.mean([before, image], axis=0)
        raise CalibrationError(
            "The camera's image keeps changing while the SLM shows one pattern. Check that the "
            "beam and the table are steady, and that nothing else draws on the SLM's screen."
        )


def binned(image: Image) -> Image:
    """Means of 4×4 pixels, in which little noise is left."""
    return torch.nn.functional.avg_pool2d(torch.from_numpy(image)[None], 4, ceil_mode=True)[
        0
    ].numpy()


def _distance(one: Image, other: Image) -> float:
    difference = binned(one - other)
    return float(np.abs(difference - difference.mean()).mean())
