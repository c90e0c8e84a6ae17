"""`view` and the plugin in a plain napari window."""

import napari
import numpy as np
import pytest
from support.user import click, dispose, open_tab, type_into, wait_until

from phasescope.acquisition.sweep import SweepPlan, run_sweep
from phasescope.devices import open_bench
from phasescope.gui.browser import Browser, browse
from phasescope.gui.contents import open_contents
from phasescope.gui.controls import choice, number, value_or_none
from phasescope.gui.event_loop import responsive
from phasescope.gui.preferences import Preferences
from phasescope.optics import Optics, PhaseResult
from phasescope.storage import Run, RunHeader, RunWriter
from phasescope.storage.sweep import SweepRun

pytestmark = pytest.mark.gui


@pytest.fixture
def viewer():
    viewer = napari.Viewer()
    with responsive():
        yield viewer
        dispose(viewer)


def test_view_follows_a_growing_stack_then_browses_a_sweep(viewer, tmp_path):
    header = RunHeader(
        "stack", (32, 32), timepoints=3, z_um=(-2.0, 0.5), optics=Optics(0.65, 0.3, 0.5)
    )
    image = np.arange(1024, dtype=np.float32).reshape(32, 32)
    caption = viewer.canvas.overlays.text
    with RunWriter.create(tmp_path / "a.ome.zarr", header) as writer:
        browse(viewer, open_contents(writer.run.path))
        assert "not taken yet" in caption.text
        for t in range(2):
            for z in range(2):
                writer.write_frame((image + 100).astype(np.uint16), t=t, z=z)
            writer.save_phase(PhaseResult(image / 1000, image, 0.3, 0.65, "gp-tie"), t)
            wait_until(lambda t=t: f"{2 * t + 2} of 6 frames" in caption.text)
    frames, phase = viewer.layers
    assert viewer.dims.current_step[:2] == (1, 1) and "z = +0.50 µm" in caption.text
    assert frames.contrast_limits == pytest.approx([101, 1122], abs=1)
    assert phase.colorbar.visible and "rad" in phase.name
    assert viewer.canvas.overlays.scale_bar.visible and str(phase.units[-1]) == "micrometer"

    viewer.layers.clear()
    with open_bench("sim-slm-small") as bench:
        run_sweep(tmp_path / "s.ome.zarr", bench, SweepPlan(count=3, photons=(1, 10)))
    browser, sweep = (
        Browser(viewer, open_contents(tmp_path / "s.ome.zarr")),
        SweepRun(tmp_path / "s.ome.zarr"),
    )
    dim = browser.layers["Frames"].contrast_limits[1]
    viewer.dims.set_current_step((0, 1), (1, 2))
    np.testing.assert_array_equal(browser.layers["Frames"]._data_view, sweep.frame(2, 1))
    np.testing.assert_array_equal(browser.layers["Patterns"]._data_view, sweep.pattern(2))
    assert browser.layers["Frames"].contrast_limits[1] != dim
    assert "SIMULATED" in caption.text and "pattern 2" in caption.text


def test_the_plugin_asks_before_closing_during_a_run_and_loses_nothing(
    viewer, small_bench, tmp_path
):
    Preferences().set("bench/source", small_bench)
    _, window = viewer.window.add_plugin_dock_widget("phasescope", "Bench application")
    assert not window.session.connecting  # a bench file may be real hardware
    click(window.toolbar.connect_button)
    bench = wait_until(lambda: window.session.bench)
    open_tab(window, "Z-stack")
    type_into(window.stack.folder, tmp_path)
    type_into(window.stack.sample, "lapse")
    type_into(window.stack.timepoints, 100)
    type_into(window.stack.interval, 600)
    click(window.stack.acquire)
    wait_until(lambda: window.workspace.screen.result, window.stack.job.message.text)

    window.main.close()
    assert window.main.isVisible() and "The z-stack is running" in window.guard.question.text()
    click(window.guard.leave)
    wait_until(lambda: window.workspace.closed)
    run = Run(tmp_path / "lapse-001.ome.zarr")
    assert (run.frame_count, run.phase_timepoints) == (len(run.header.z_um), [0])
    assert not run.being_written and not bench.shutter.is_open
    assert Preferences().get("stack/sample") == "lapse"


def test_emptying_a_number_unsets_it(qapp):
    field = number(0, 0, 1000, "nm", 1, unset="from the file")
    field.show()
    type_into(field, 650)
    assert (value_or_none(field), field.text()) == (650, "650 nm")
    type_into(field, "")
    assert value_or_none(field) is None
    field.close()


def test_settings_come_back_unless_they_no_longer_fit(qapp):
    def fields():
        return {"step": number(1, 0, 50, "µm", 2), "mode": choice(["a", "b, c"])}

    before, after, damaged = fields(), fields(), fields()
    Preferences().remember("test", **before)
    before["step"].setValue(2.5)
    before["mode"].setCurrentIndex(1)
    Preferences().remember("test", **after)
    assert (after["step"].value(), after["mode"].currentText()) == (2.5, "b, c")
    for name in damaged:
        Preferences().set(f"test/{name}", "nonsense")
    Preferences().remember("test", **damaged)
    assert (damaged["step"].value(), damaged["mode"].currentText()) == (1, "a")
