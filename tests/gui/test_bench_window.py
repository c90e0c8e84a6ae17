"""The real window, worked by clicks and keys."""

import re
import threading

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog
from support.user import (
    canvas_of,
    choose,
    click,
    connect,
    drag,
    drop,
    finished,
    open_tab,
    press,
    turn_wheel,
    type_into,
    usable,
    wait_until,
)

from phasescope.acquisition.calibration import ensure_calibration
from phasescope.devices import open_bench
from phasescope.devices.simulator import emccd
from phasescope.optics.patterns import generate_pattern
from phasescope.storage import Run, open_result, verify_run

pytestmark = pytest.mark.gui


def likeness(image, truth):
    return np.corrcoef(np.ravel(image), np.ravel(truth))[0, 1]


def shown_phase(window):
    return window.workspace.screen.phase.layer.data


def shows(window, truth, least):
    return shown_phase(window).shape == truth.shape and likeness(shown_phase(window), truth) > least


def start_live_phase(window, mode):
    open_tab(window, "Live")
    choose(window.live.mode, mode)
    click(window.live.start)


def test_focus_take_a_stack_and_measure_it(window, bench, tmp_path, monkeypatch):
    wait_until(lambda: window.toolbar.badge.text() == "SIMULATED")
    bench.simulator.path.focus_um = 3.0
    start_live_phase(window, "Rolling stack")
    wait_until(lambda: "up ▲" in window.focus.aid.text(), window.focus.aid.text)
    type_into(window.focus.step, 1)
    click(window.focus.up)
    press(window.main, "PageUp")
    turn_wheel(window.focus, 2)
    turn_wheel(canvas_of(window.workspace.viewer), -1, Qt.KeyboardModifier.ShiftModifier)
    wait_until(lambda: window.focus.position.text() == "z = +3.00 µm", window.focus.position.text)
    wait_until(lambda: "here" in window.focus.aid.text(), window.focus.aid.text)
    wait_until(lambda: "updates a second" in window.live.rate.text())

    open_tab(window, "Z-stack")
    type_into(window.stack.sample, "cells / day 1")
    click(window.stack.acquire)
    assert "cells_day_1-001.ome.zarr" in finished(window.stack.job)
    run = Run(tmp_path / "cells_day_1-001.ome.zarr")
    assert run.complete
    assert (run.header.sample, run.header.z_um) == ("cells / day 1", window.stack.schedule.z_um)
    assert bench.stage.z_um == pytest.approx(3, abs=0.1)
    assert not bench.shutter.is_open
    np.testing.assert_array_equal(shown_phase(window), run.phase(method="gp-tie").phase)

    assert "refined" in finished(window.stack.refining)
    run.refresh()
    np.testing.assert_array_equal(shown_phase(window), run.phase(method="refined").phase)
    assert shows(window, bench.simulator.true_phase(), 0.9)

    open_tab(window, "Measure")
    layer = window.workspace.screen.phase.layer
    click(window.measure.line)
    drag(window.workspace.viewer, layer.data_to_world((96, 10)), layer.data_to_world((96, 110)))
    click(window.measure.box)
    drag(window.workspace.viewer, layer.data_to_world((20, 20)), layer.data_to_world((70, 120)))
    wait_until(lambda: re.search(r"pg in \d{3}", window.measure.readout.text()))
    profile, region = window.measure.measurements
    assert profile.distance_um[-1] == pytest.approx(100 * 0.31, rel=0.03)
    assert region.area_um2 == pytest.approx(5000 * 0.31**2, rel=0.06)
    assert list(window.measure.add_shapes_layer().text.values) == ["1", "2"]
    exports = {"table.csv": window.measure.export_table, "phase": window.measure.export_phase}
    for name, button in exports.items():
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, n=name: (tmp_path / n, ""))
        click(button)
        finished(window.measure.job)
    assert "dry_mass_pg" in (tmp_path / "table.csv").read_text()
    np.testing.assert_array_equal(open_result(tmp_path / "phase.tif")[0].phase, layer.data)
    click(window.measure.clear)


def test_live_phase_follows_the_settings_without_a_restart(window, bench):
    start_live_phase(window, "Single frame")
    wait_until(lambda: "qualitative" in window.workspace.screen.phase.layer.name)
    live = window.session.live
    choose(window.camera.roi, "Central 128 × 128")
    type_into(window.camera.exposure, 5)
    wait_until(lambda: shown_phase(window).shape == (128, 128))
    choose(window.camera.binning, "2 × 2")
    wait_until(lambda: shown_phase(window).shape == (64, 64))
    assert tuple(window.workspace.screen.phase.layer.scale) == pytest.approx((0.62, 0.62))
    assert (bench.camera.exposure_ms, window.session.live) == (5, live)

    type_into(window.camera.exposure, 300)
    wait_until(lambda: "SATURATED" in window.exposure.levels.text())
    type_into(window.camera.exposure, 10)
    click(window.exposure.live)
    wait_until(lambda: not window.session.waiting)
    assert (bench.shutter.is_open, bench.stage.z_um) == (False, pytest.approx(0, abs=0.1))


def test_no_gain_stays_on_while_no_frames_watch_the_light(window, bench):
    choose(window.camera.filters, "OD 3")
    type_into(window.camera.gain, 50)
    click(window.camera.shutter)
    wait_until(lambda: bench.shutter.is_open and not window.session.waiting)
    assert (bench.camera.read_em_gain(), window.camera.gain.value()) == (1, 50)
    click(window.exposure.live)
    wait_until(lambda: bench.camera.em_gain == 50)


def test_autofocus(window, bench):
    bench.simulator.path.focus_um = -20.0
    usable(window.focus.auto)
    press(window.main, "F7")
    wait_until(lambda: window.focus.job.running)
    assert "moved by" in finished(window.focus.job)
    assert bench.stage.z_um == pytest.approx(-20, abs=bench.optics.depth_of_field_um)


def test_a_background_holds_only_for_its_settings(window, bench):
    stack = window.stack
    open_tab(window, "Z-stack")
    choose(stack.schedule.spacing, "My own list")
    type_into(stack.schedule.fields["z_um"], "-8, 0, eight")
    wait_until(lambda: stack.schedule.summary.tone == "error" and not stack.acquire.isEnabled())
    type_into(stack.schedule.fields["z_um"], "-8, 0, 8")
    click(stack.background)
    finished(stack.job)
    assert Run(stack.last_run).header.z_um == (-8, 0, 8)
    assert stack.use_background.isChecked()
    click(stack.refine)
    press(window.main, "F9")
    finished(stack.job)
    click(stack.refine)
    assert Run(stack.last_run).phase().parameters["background"]
    assert shows(window, bench.simulator.true_phase(), 0.7)
    choose(stack.schedule.spacing, "Exponential")
    wait_until(lambda: "take a new background" in stack.use_background.toolTip())
    assert not stack.use_background.isChecked()


def test_stop_works_while_the_camera_hangs(window, bench):
    click(window.exposure.live)
    wait_until(lambda: bench.shutter.is_open and window.workspace.screen.frame.layer.data.any())
    bench.simulator.faults.camera_hung = True
    type_into(window.camera.exposure, 11)
    click(window.focus.up)
    press(window.main, "Escape")
    wait_until(lambda: not bench.shutter.is_open)
    bench.simulator.faults.camera_hung = False
    wait_until(lambda: "Stopped" in window.notice.text() and not window.session.waiting)
    assert window.session.live is None

    z_um = bench.stage.z_um
    click(window.focus.up)
    wait_until(lambda: bench.stage.z_um > z_um)


def test_the_window_stays_open_to_say_what_was_not_made_safe(window, bench):
    bench.simulator.faults.unplugged = {"shutter"}
    window.main.close()
    wait_until(lambda: not window.session.waiting)
    assert window.main.isVisible() and "NOT made safe" in window.notice.text()
    assert not window.workspace.closing


def test_no_device_is_called_from_the_windows_thread(window, bench, monkeypatch):
    callers = set()
    link = type(bench.camera.link)
    submit = link.submit

    def spy(*args, **kwargs):
        callers.add(threading.current_thread())
        return submit(*args, **kwargs)

    monkeypatch.setattr(link, "submit", spy)
    for index in range(window.tabs.count()):
        open_tab(window, window.tabs.tabText(index))
    choose(window.camera.filters, "OD 1")
    for button in (window.exposure.snap, window.camera.shutter, window.focus.down):
        click(button)
    wait_until(lambda: not window.session.waiting)
    assert (bench.attenuator.density, bench.shutter.is_open) == (1, True)
    click(window.toolbar.stop)
    wait_until(lambda: not window.session.waiting)
    assert not bench.shutter.is_open
    assert callers and threading.main_thread() not in callers


def test_errors_are_plain_and_disabled_controls_say_why(window, bench, tmp_path):
    open_tab(window, "Sweep")
    assert (window.sweep.start.isEnabled(), window.sweep.start.toolTip()) == (
        False,
        "This bench has no SLM.",
    )
    (tmp_path / "<b>.toml").write_text("[camrea]")
    window.toolbar.connect_to(str(tmp_path / "<b>.toml"))
    wait_until(lambda: window.toolbar.badge.text() == "Not connected")
    assert window.notice.tone == "error"
    assert "camera" in window.notice.text() and "Unexpected" not in window.notice.text()
    assert window.exposure.live.toolTip() == "Connect a bench first."


def test_reconstruct_a_dropped_file_and_an_opened_layer(window, bench, tmp_path):
    z_um = (-8, -2, 0, 2, 8)
    with open_bench(bench.config.model_copy(update={"name": "twin"})) as twin:
        twin.light_on()
        planes = [(twin.stage.approach(z), twin.camera.snap())[1] for z in z_um]
    np.save(tmp_path / "mine.npy", planes)
    drop(canvas_of(window.workspace.viewer), tmp_path / "mine.npy")
    panel = window.reconstruct
    choose(panel.method, "gp-tie")
    click(panel.start)
    wait_until(lambda: not panel.job.running)
    assert "mine.npy does not state" in panel.job.message.text()
    assert "“Wavelength”" in panel.job.message.text()

    layer = window.workspace.viewer.add_image(np.array(planes), name="mine")
    type_into(panel.z_list, ", ".join(map(str, z_um)))
    for field, value in ((panel.wavelength, 650), (panel.pixel, 0.31), (panel.na, 0.5)):
        type_into(field, value)
    click(panel.start)
    assert "gp-tie" in finished(panel.job)
    assert shows(window, bench.simulator.true_phase(), 0.7)
    window.workspace.viewer.layers.remove(layer)


@pytest.fixture
def slm_bench(window, monkeypatch):
    monkeypatch.setattr(emccd, "COOLING_TIME_CONSTANT_S", 0.01)
    with open_bench("sim-slm-small") as quick:  # on the virtual clock; the window finds it saved
        ensure_calibration(quick, [1.0])
    return connect(window, "sim-slm-small")


def test_start_pause_stop_and_resume_a_sweep_then_train(window, slm_bench, tmp_path):
    sweep, path = window.sweep, tmp_path / "night.ome.zarr"
    open_tab(window, "Sweep")
    type_into(sweep.run, path)
    type_into(sweep.count, 60)
    type_into(sweep.patterns, tmp_path / "absent")
    click(sweep.start)
    wait_until(lambda: not sweep.job.running)
    assert "absent" in sweep.job.message.text()

    type_into(sweep.patterns, "")
    click(sweep.start)
    wait_until(lambda: sweep.watch.latest, sweep.job.message.text)
    click(sweep.pause)
    wait_until(lambda: not slm_bench.shutter.is_open and "Pair" in sweep.latest.text())
    assert window.exposure.live.toolTip() == "The sweep is running."
    window.main.close()
    assert window.guard.question.isVisible()
    click(window.guard.stay)
    assert sweep.job.running and window.main.isVisible()
    click(sweep.job.stop_button)
    finished(sweep.job)
    assert 0 < Run(path).frame_count < 60
    assert not sweep.start.isEnabled()

    click(sweep.resume)
    assert "60 of 60 simulated pairs" in finished(sweep.job)
    assert verify_run(path).ok
    np.testing.assert_array_equal(window.workspace.screen.frame.layer.data, Run(path).frame(59))

    open_tab(window, "Train")
    type_into(window.train.minutes, 0.05)
    click(window.train.start)
    assert "model-001.safetensors" in finished(window.train.job)
    assert window.train.curves.curves
    assert window.live.model.path == tmp_path / "model-001.safetensors"


def test_live_phase_with_a_model(window, slm_bench):
    open_tab(window, "Live")
    type_into(window.live.model, "sim-slm-small-1-photon")
    start_live_phase(window, "Trained model")
    finished(window.live.job)
    choose(window.camera.pattern, "Picture")
    wait_until(lambda: shows(window, generate_pattern(0, 0, 64), 0.6), window.notice.text)
    photons = wait_until(lambda: re.search(r"([\d.]+) photons", window.exposure.levels.text()))
    assert float(photons[1]) == pytest.approx(1, abs=0.2)


def test_calibrate(window, slm_bench, monkeypatch):
    monkeypatch.setattr(
        "phasescope.gui.session.open_bench", lambda name, realtime: open_bench(name)
    )
    connect(window, "sim-slm-small")  # on the virtual clock: dim filters need long exposures
    open_tab(window, "Calibrate")
    before = window.session.calibration.measured_at
    choose(window.calibrate.parts, "ND filter")
    click(window.calibrate.start)
    finished(window.calibrate.job)
    wait_until(lambda: not window.session.waiting)
    after = window.session.calibration.measured_at
    assert {part for part in after if after[part] != before[part]} == {"flux"}


def test_crop_to_view(window, bench):
    viewer, layer = window.workspace.viewer, window.workspace.screen.frame.layer
    viewer.scene.camera.center = tuple(layer.data_to_world((60, 100)))
    viewer.scene.camera.zoom *= 5
    wait_until(lambda: layer.corner_pixels[0, 0] > 0)
    click(window.camera.crop)
    wait_until(lambda: not window.session.waiting)
    x, y, width, height = bench.camera.roi
    assert (y + height / 2, x + width / 2) == pytest.approx((60, 100), abs=2)
    assert height < 120
