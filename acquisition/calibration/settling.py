"""How long after a new pattern the old one still shows."""

from dataclasses import replace

import numpy as np

from ...optics import CameraResponse, Settling
from .exposure import find_bright_light
from .plots import Chart, Plot, Series
from .probe import CalibrationError, Image, LightSetting, Pattern, Probe
from .targets import blotches, nominal_geometry

_LEFT_OVER = 0.01  # the share of the old pattern that counts as gone
_MOST_LEFT_OVER = 0.08
_LONGEST_MS = 3000.0
_SHORTEST_MS = 4.0
_HALVINGS = 3


def measure_settling(probe: Probe, plain: CameraResponse) -> tuple[Settling, Plot]:
    """Doubles the wait until the old pattern has gone, then closes in by halving."""
    light = _brief_light(probe, plain)
    switch = _Switch(probe, light, plain)
    shares: dict[float, float] = {}

    def has_settled(wait_ms: float) -> bool:
        shares[wait_ms] = switch.left_over(wait_ms)
        return shares[wait_ms] < switch.threshold

    too_short, enough = 0.0, max(probe.bench.require_slm("Settling").config.settle_ms / 2, 10.0)
    while not has_settled(enough):
        too_short, enough = enough, 2 * enough
        if enough > _LONGEST_MS:
            raise CalibrationError(
                f"The SLM's old pattern still shows {too_short / 1000:.1f} s after a new one. "
                "Check that the SLM takes every pattern, and that the beam is steady."
            )
    for _ in range(_HALVINGS):
        if enough - too_short > _SHORTEST_MS:
            middle = (too_short + enough) / 2
            too_short, enough = (too_short, middle) if has_settled(middle) else (middle, enough)
    # The frames averaged over their exposure, and a sweep's may be shorter.
    settling = Settling(wait_ms=round(enough + light.exposure_ms / 2, 1))
    return settling, _plot(shares, settling)


def _brief_light(probe: Probe, plain: CameraResponse) -> LightSetting:
    """A long exposure would blur the timing, so this has no more photons than it needs."""
    light = find_bright_light(probe, plain.offset, share=0.08, within_ms=5.0)
    photons = float(plain.photons(probe.frame(light)).mean())
    needed = max(1000, 30 * plain.read_noise / plain.counts_per_photon)
    exposure_ms = round(light.exposure_ms * min(1, needed / photons), 2)
    return replace(light, exposure_ms=max(exposure_ms, probe.shortest_ms))


class _Switch:
    """Goes back and forth between two patterns, so that some pixels rise while others fall."""

    def __init__(self, probe: Probe, light: LightSetting, plain: CameraResponse) -> None:
        self._probe, self._light, self._plain = probe, light, plain
        geometry = nominal_geometry(probe.bench)
        # Several grey levels, since any one of them may delay the light by a whole wave.
        self._patterns: list[Pattern] = [
            blotches(geometry, seed) * 150 + blotches(geometry, seed + 1) * 95 for seed in (6, 8)
        ]
        self._images = [
            self._relative(probe.settled(light, pattern, _LONGEST_MS / 3))
            for pattern in self._patterns
        ]
        self._change = self._images[0] - self._images[1]
        self._showing = 1
        level = float(plain.photons(probe.frame(light)).mean())
        noise = plain.variance(level) / level**2
        # Each settled image is the mean of two frames, and its noise is in the change too.
        self._noise_energy = noise / 2 * self._change.size
        self._energy = float(np.vdot(self._change, self._change)) - 2 * self._noise_energy
        if self._energy < self._noise_energy:
            raise CalibrationError(
                "The camera's image does not change with the SLM's pattern. Check that the SLM is "
                "on and awake, that the bench file names its screen, and the beam's polarisation."
            )
        # Noise, vibration and the SLM's flicker leave a little that no wait removes.
        floor = float(np.median([self._switch(_LONGEST_MS / 2) for _ in range(5)]))
        self.threshold = min(max(_LEFT_OVER, 3 * floor), _MOST_LEFT_OVER)

    def left_over(self, wait_ms: float) -> float:
        """The median of several switches, since an SLM may now and then be late."""
        shares = [self._switch(wait_ms) for _ in range(3)]
        if min(shares) < self.threshold < max(shares):
            shares += [self._switch(wait_ms) for _ in range(4)]
        return float(np.median(shares))

    def _switch(self, wait_ms: float) -> float:
        new = self._showing = 1 - self._showing
        image = self._relative(self._probe.frame(self._light, self._patterns[new], wait_ms))
        self._probe.frame(self._light, self._patterns[new], max(2 * wait_ms, 300.0))
        towards_old = self._change if new else -self._change
        overlap = float(np.vdot(image - self._images[new], towards_old)) - self._noise_energy
        return abs(overlap) / self._energy

    def _relative(self, frame: Image) -> Image:
        photons = self._plain.photons(frame)
        return photons / photons.mean()


def _plot(shares: dict[float, float], settling: Settling) -> Plot:
    waits = sorted(shares)
    series = [
        Series("measured", waits, [max(shares[wait], 1e-4) for wait in waits], "o-"),
        Series("wait chosen", [settling.wait_ms] * 2, [1e-4, 1], "--"),
    ]
    chart = Chart("wait before the exposure, ms", "share of the old pattern", series, log_y=True)
    return Plot("settling", "The SLM's settling", [chart])
