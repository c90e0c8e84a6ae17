"""Each feature in the real window, from the click until the job has ended.

The jobs have the form of those in `feature_scripts.py`.
"""

from functools import cache
from unittest.mock import patch

import napari
from feature_inputs import TRAINING_MINUTES
from feature_scripts import OPTICS, middle_box, quick_phase
from qtpy.QtWidgets import QFileDialog
from waiting import run_for, run_until

from phasescope.devices import open_bench
from phasescope.gui.browser import browse
from phasescope.gui.contents import open_contents
from phasescope.gui.window import open_window

# A user takes at least this long to fill in a tab.
TYPING_S = 4


@cache
def opened_window():
    # As in the other interfaces, the simulated hardware takes no time.
    patch("phasescope.gui.session.open_bench", lambda source, realtime: open_bench(source)).start()
    return open_window("sim")


def tab(name, bench=None):
    window = opened_window()
    if bench:
        window.session.connect_bench(str(bench))
    run_until(lambda: not window.session.waiting)
    panel = getattr(window, name)
    if window.tabs.isAncestorOf(panel):
        window.show_panel(panel)
    return panel


def clicking(button, job):
    run_for(TYPING_S)
    assert button.isEnabled(), button.toolTip()

    def call():
        button.click()
        run_until(lambda: not job.running, 600)
        assert job.message.tone != "error", job.message.text()

    return call


def stack(inputs, out, size):
    panel = tab("stack", inputs / "microscope.toml")
    panel.folder.set_path(out)
    panel.refine.setChecked(False)
    return clicking(panel.acquire, panel.job)


def autofocus(inputs, out, size):
    panel = tab("focus", inputs / "microscope.toml")
    return clicking(panel.auto, panel.job)


def calibrate(inputs, out, size):
    panel = tab("calibrate", inputs / "slm.toml")
    return clicking(panel.start, panel.job)


def sweep(inputs, out, size):
    panel = tab("sweep", "sim-slm-small")
    panel.run.set_path(out / "pairs.ome.zarr")
    panel.count.setValue(size.pairs)
    return clicking(panel.start, panel.job)


def _reconstruct(method):
    def job(inputs, out, size):
        panel = tab("reconstruct")
        panel.use_path(inputs / "stack.tif")
        panel.z_list.setText(str(inputs / "z.txt"))
        panel.wavelength.setValue(1000 * OPTICS["wavelength_um"])
        panel.pixel.setValue(OPTICS["pixel_um"])
        panel.na.setValue(OPTICS["na"])
        panel.method.setCurrentText(method)
        return clicking(panel.start, panel.job)

    return job


gp_tie, refined = _reconstruct("gp-tie"), _reconstruct("refined")


def train(inputs, out, size):
    panel = tab("train")
    panel.run.set_path(inputs / "pairs.ome.zarr")
    panel.model.set_path(out / "model.safetensors")
    panel.minutes.setValue(TRAINING_MINUTES)
    return clicking(panel.start, panel.job)


def measure(inputs, out, size):
    panel, result = tab("measure"), quick_phase(inputs)
    panel.clear.click()
    panel.workspace.screen.show_phase(result, result.method)
    layer, shapes = panel.workspace.screen.phase.layer, panel.add_shapes_layer()
    patch.object(QFileDialog, "getSaveFileName", lambda *_: (out / "phase.tif", "")).start()
    export = clicking(panel.export_phase, panel.job)

    def call():
        shapes.add_rectangles(
            (middle_box(size.frame) * layer.scale + layer.translate) / shapes.scale
        )
        run_until(lambda: panel.measurements)
        export()

    return call


def view(inputs, out, size):
    return _showing(lambda viewer: browse(viewer, open_contents(inputs / "pairs.ome.zarr")))


def napari_ome_zarr(inputs, out, size):
    return _showing(lambda viewer: viewer.open(inputs / "pairs.ome.zarr", plugin="napari-ome-zarr"))


def _showing(fill):
    viewer = napari.Viewer()
    run_for(1)
    return lambda: (fill(viewer), viewer.screenshot(flash=False))
