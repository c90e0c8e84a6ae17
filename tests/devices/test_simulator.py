"""The simulator against closed forms, and its flaws."""

import math

import numpy as np
import pytest
from support.benches import SLM, small_sim

from phasescope.devices import DeviceError, DeviceTimeout, open_bench, replay_bench
from phasescope.optics import phantoms


def mean_frame(bench, count=20):
    frames = [bench.camera.snap() for _ in range(count)]
    return np.mean(frames, axis=0) - bench.simulator.camera.offset_counts


def contrast_at(bench, z_um):
    bench.stage.approach(z_um)
    image = mean_frame(bench) / bench.simulator.path.flat
    return image / image.mean() - 1


@pytest.mark.parametrize("direction", [1, -1])
def test_a_weak_grating_has_the_contrast_of_the_transfer_function(monkeypatch, direction):
    period_um = 16 * 0.31
    grating = lambda shape, pixel_um, _seed: phantoms.grating(shape, pixel_um, period_um, 0.05)  # noqa: E731
    monkeypatch.setattr(phantoms, "cells", grating)
    with small_sim(stage={"direction": direction}) as bench:
        bench.light_on()
        phase = bench.simulator.true_phase()
        gain = (contrast_at(bench, 5) * phase).sum() / (phase**2).sum()
    assert gain == pytest.approx(
        direction * 2 * math.sin(math.pi * 0.65 * 5 / period_um**2), rel=0.02
    )


def test_the_knob_moves_the_focus_and_the_sample_can_be_swapped():
    with small_sim() as bench:
        bench.light_on()
        bench.simulator.path.focus_um = 12
        assert contrast_at(bench, 12).std() < 0.3 * contrast_at(bench, 0).std()
        bench.simulator.path.set_sample("absorbing")
        absorption = bench.simulator.path.true_absorption()
        assert np.corrcoef(contrast_at(bench, 12).ravel(), absorption.ravel())[0, 1] < -0.95
        bench.simulator.path.set_sample("empty")
        assert contrast_at(bench, 0).std() < 0.003


def test_backlash_is_hidden_from_the_reading_and_approaching_removes_it():
    with small_sim() as bench:

        def sample_um(move, z_um):
            assert move(z_um) == z_um
            return bench.simulator.state(1e-3).z_um

        assert sample_um(bench.stage.move_to, 10) == pytest.approx(10, abs=0.01)
        assert sample_um(bench.stage.move_to, 5) > 5.4
        for z_um in (5.1, 5.2, 3, 3, 20):
            assert sample_um(bench.stage.approach, z_um) == pytest.approx(z_um, abs=0.01)


@pytest.mark.parametrize(("density", "gain", "excess"), [(0, 1, 1), (2, 100, 2), (4, 300, 2)])
def test_noise_follows_the_photon_transfer_curve(density, gain, excess):
    with small_sim(simulator={"sample": "empty"}, camera={"temperature_c": -70}) as bench:
        chip = bench.simulator.camera
        assert bench.camera.wait_until_cold() == pytest.approx(-70, abs=1)
        bench.attenuator.set_density(density)
        bench.camera.set_em_gain(gain)
        bench.light_on()
        first, second = (bench.camera.snap() - chip.offset_counts for _ in range(2))
        variance = (first - second * first.mean() / second.mean()).var() / 2
    expected = excess * chip.counts_per_electron(gain) * first.mean() + chip.read_noise_counts**2
    assert variance == pytest.approx(expected, rel=0.06)


def test_filters_are_off_their_labels_and_binning_sums_light():
    with small_sim() as bench:
        bench.light_on()
        clear = mean_frame(bench).mean()
        bench.attenuator.set_density(1)
        dimmed = mean_frame(bench).mean()
        true_density = bench.simulator.true_density(1)
        assert math.log10(clear / dimmed) == pytest.approx(true_density, abs=0.005)
        assert 0.005 < abs(true_density - 1) < 0.1
        bench.camera.set_binning(2)
        assert mean_frame(bench).mean() == pytest.approx(4 * dimmed, rel=0.02)
        assert bench.simulator.true_phase().shape == bench.camera.shape


def test_a_seed_is_one_instrument():
    def frame(seed):
        with small_sim(simulator={"seed": seed}) as bench:
            bench.light_on()
            bench.stage.approach(8)
            return bench.camera.snap()

    assert np.array_equal(frame(0), frame(0)) and not np.array_equal(frame(0), frame(1))


def test_virtual_time_is_the_sum_of_what_was_waited_for():
    with small_sim() as bench:
        start = bench.now()
        bench.camera.set_exposure_ms(60_000)
        bench.camera.snap()
        bench.sleep(3600)
        assert bench.now() - start == pytest.approx(3660.015)


def test_the_slm_settles_exponentially_and_may_stick_or_sleep():
    with small_sim(slm=SLM | {"driver": "simulated", "settle_ms": 50}) as bench:
        world = bench.simulator

        def share_of(grey):
            return sum(
                shown.share for shown in world.state(1e-6).slm if shown.pattern[0, 0] == grey
            )

        bench.slm.fill(9)
        assert share_of(9) == 0
        bench.sleep(world.slm_delay_s + world.slm_time_constant_s)
        assert share_of(9) == pytest.approx(1 - 1 / math.e, abs=1e-3)
        world.faults.slm_stick_rate = 1
        bench.slm.fill(20)
        bench.sleep(1)
        assert share_of(9) == 1
        world.faults.slm_asleep = True
        assert share_of(0) == 1


def test_injected_faults_come_at_their_rate():
    with small_sim(camera={"sensor_shape": [8, 8]}) as bench:
        bench.simulator.faults.dropped_frame_rate = 0.25
        dropped = 0
        for _ in range(400):
            try:
                bench.camera.snap()
            except DeviceError:
                dropped += 1
        assert 70 < dropped < 130
        bench.simulator.faults.timeout_rate = 1
        with pytest.raises(DeviceTimeout, match="ND filter"):
            bench.attenuator.set_density(2)


def test_the_replaying_camera_plays_its_frames_at_its_pace():
    frames = np.arange(3 * 8 * 8, dtype=np.uint16).reshape(3, 8, 8)
    with open_bench(replay_bench(frames, exposure_ms=30, readout_ms=20)) as bench:
        start = bench.now()
        assert np.array_equal([bench.camera.snap() for _ in range(4)], frames[[0, 1, 2, 0]])
        assert bench.now() - start == pytest.approx(0.2)


def test_a_bench_of_python_devices_does_not_look_for_micro_manager(monkeypatch):
    looked = []
    monkeypatch.setattr(
        "pymmcore_plus.core._mmcore_plus.find_micromanager", lambda: looked.append(True)
    )
    open_bench("sim").close()
    assert not looked
