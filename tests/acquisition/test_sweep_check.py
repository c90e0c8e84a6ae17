import numpy as np
import pytest
import torch
from support.calibrations import example_calibration

from phasescope.acquisition.sweep.check import PairChecker
from phasescope.optics import WaveModel, draw_counts
from phasescope.optics.patterns import generate_pattern


class Scene:
    """Frames of 1 photon a pixel, from a bench that may differ from its calibration."""

    def __init__(self, size="small", **geometry):
        self.calibration = example_calibration(size)
        self.camera = self.calibration.camera()
        self.checker = PairChecker(self.calibration, 1, self.camera.em_gain)
        self.shape = self.calibration.geometry.object_shape
        self._noise = torch.Generator().manual_seed(0)
        self.change(self.calibration.geometry.replace(**geometry))

    def change(self, geometry):
        self.model = WaveModel(self.calibration.replace(geometry=geometry), step=0.5)

    def pattern(self, t):
        return np.zeros(self.shape, np.uint8) if t is None else generate_pattern(0, t, self.shape)

    def frame(self, shares, flux=1.0):
        """`shares` maps pattern numbers, or None for a blank, to their part of the exposure."""
        light = sum(
            self.model.expected_photons(self.pattern(t), flux * s) for t, s in shares.items()
        )
        return self.counts(light)

    def counts(self, light):
        return draw_counts(light, self.camera, self._noise).round().numpy().astype(np.uint16)

    def judge(self, t, shares=None, flux=1.0):
        frame = self.frame(shares or {t: 1}, flux)
        return self.checker.judge(f"pattern {t}", self.pattern(t), frame)


def test_good_frames_pass_and_give_their_flux():
    scene = Scene()
    verdicts = [scene.judge(t, flux=0.9) for t in range(60)]
    assert [verdict.problem for verdict in verdicts] == [None] * 60
    assert sum(verdict.verified for verdict in verdicts) >= 55
    assert np.mean([verdict.photons for verdict in verdicts]) == pytest.approx(0.9, rel=0.005)


@pytest.mark.parametrize(
    ("shares", "culprit"),
    [
        ({0: 1}, "pattern 0"),
        ({1: 0.75, 0: 0.25}, "pattern 0"),
        ({None: 1}, ""),
        ({1: 0.75, None: 0.25}, ""),
        ({2: 1}, ""),  # the next one, which the checker has never seen
    ],
)
def test_a_neighbour_a_blank_and_a_blend_are_caught(shares, culprit):
    scene = Scene()
    scene.judge(0)
    verdict = scene.judge(1, shares)
    assert culprit in verdict.problem and not verdict.verified
    assert scene.judge(1).verified


def test_the_share_is_measured_and_a_tenth_is_caught_at_full_size():
    scene = Scene("full")
    assert scene.judge(0).verified
    verdict = scene.judge(1, {1: 0.9, 0: 0.1})
    assert verdict.problem and verdict.wrong_share == pytest.approx(0.1, abs=0.02)


def test_a_crystal_caught_between_two_phases_is_a_blend_too():
    scene = Scene()
    for t in range(1, 20):
        scene.judge(t - 1)
        between = (0.75 * scene.pattern(t) + 0.25 * scene.pattern(t - 1)).round().astype(np.uint8)
        frame = scene.counts(scene.model.expected_photons(between, 1))
        assert not scene.checker.judge(f"pattern {t}", scene.pattern(t), frame).verified


def test_an_slm_that_stays_stuck_is_caught_every_time():
    scene = Scene()
    scene.judge(0)
    assert all("of pattern 0" in scene.judge(t, {0: 1}).problem for t in range(1, 9))


def test_patterns_too_alike_pass_as_unverifiable():
    scene = Scene()
    scene.judge(0)
    repeated = scene.checker.judge("a copy", scene.pattern(0), scene.frame({0: 1}))
    flat = scene.judge(None)
    assert [(v.problem, v.verified) for v in (repeated, flat)] == [(None, False)] * 2


def test_darkness_and_a_frame_delivered_twice_are_named():
    scene = Scene()
    assert "laser" in scene.judge(0, flux=0).problem
    frame = scene.frame({0: 1})
    first, second = (scene.checker.judge(t, scene.pattern(0), frame) for t in range(2))
    assert first.problem is None and "repeated" in second.problem


def test_a_drift_of_the_cameras_offset_is_not_taken_for_light():
    scene = Scene()
    drift = np.uint16(0.3 * scene.camera.counts_per_photon)
    assert not scene.checker.follow_offset([scene.frame({0: 1})])
    assert scene.checker.follow_offset([scene.frame({0: 1}, flux=0) + drift])
    verdict = scene.checker.judge(0, scene.pattern(0), scene.frame({0: 1}) + drift)
    assert verdict.verified and verdict.photons == pytest.approx(1, abs=0.02)


def test_a_cosmic_ray_costs_no_retake():
    scene = Scene()
    for t in range(10):
        frame = scene.frame({t: 1})
        frame[120 + t, 110:116] = 50_000
        assert scene.checker.judge(t, scene.pattern(t), frame).problem is None


def test_a_knock_is_found_and_a_drift_followed():
    scene = Scene()
    geometry = scene.calibration.geometry
    scene.change(geometry.shifted(5, -3))
    found = scene.checker.align(scene.pattern(3), [scene.frame({3: 1}) for _ in range(3)])
    assert found.problem is None and found.shift_px == pytest.approx((5, -3), abs=0.25)
    scene.change(geometry.shifted(5.6, -3))
    verdicts = [scene.judge(t) for t in range(50)]
    assert not any(verdict.problem for verdict in verdicts)
    assert verdicts[-1].shift_px == pytest.approx((5.6, -3), abs=0.2)


def test_a_poor_calibration_neither_floods_retakes_nor_blinds_the_check():
    scene = Scene(defocus_um=1.05 * example_calibration("small").geometry.defocus_um)
    scene.checker.align(scene.pattern(500), [scene.frame({500: 1}) for _ in range(3)])
    assert sum(scene.judge(t).problem is not None for t in range(60)) <= 3
    assert scene.judge(60, {60: 0.7, 59: 0.3}).problem
