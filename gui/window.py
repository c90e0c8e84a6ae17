"""The bench application: the panels, put together around a napari viewer."""

import os
from pathlib import Path
from typing import Any

import torch
from napari import Viewer
from napari.layers import Image
from qtpy.QtCore import Qt
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import (
    QDockWidget,
    QFrame,
    QHBoxLayout,
    QMainWindow,
    QScrollArea,
    QShortcut,
    QTabWidget,
    QToolBar,
    QVBoxLayout,
    QWidget,
)

from .closing import CloseGuard
from .controls import Message
from .drops import DropTarget
from .panels.calibrate import CalibratePanel
from .panels.camera import CameraPanel
from .panels.exposure import ExposurePanel
from .panels.focus import FocusPanel
from .panels.live import LivePanel
from .panels.measure import MeasurePanel
from .panels.reconstruct import ReconstructPanel
from .panels.stack import StackPanel
from .panels.sweep import SweepPanel
from .panels.toolbar import Toolbar
from .panels.train import TrainPanel
from .session import Session
from .style import fill_small_screen, is_phase
from .workspace import Workspace, workspace_of

JOBS_WIDTH = 420
ROOM_FOR_BOTH_DOCKS = 900
NAPARI_DOCKS = ("layer controls", "layer list")
LOOK = """
    QPushButton[main="true"]:enabled { background: #2a6fc9; color: white }
    QPushButton[main="true"]:checked { background: #2f8d57 }
    QAbstractSpinBox { min-width: 40px; padding: 1px 0px }
    QAbstractSpinBox:disabled, QLineEdit:disabled { background: rgba(128, 128, 128, 24) }
"""


class BenchWindow(QWidget):
    """The tabs of the jobs. It adds the toolbar and the bench's controls to the window itself."""

    def __init__(self, workspace: Workspace, bench: str | None = None) -> None:
        super().__init__()
        workspace.bench_window = self
        self.workspace, self.main = workspace, workspace.main
        self.session = session = Session(workspace)
        self.toolbar = Toolbar(workspace, session)
        self.camera = CameraPanel(workspace, session)
        self.exposure = ExposurePanel(workspace, session)
        self.focus = FocusPanel(workspace, session)
        self.live = LivePanel(workspace, session)
        self.stack = StackPanel(workspace, session)
        self.sweep = SweepPanel(workspace, session)
        self.calibrate = CalibratePanel(workspace, session)
        self.train = TrainPanel(workspace)
        self.reconstruct = ReconstructPanel(workspace)
        self.measure = MeasurePanel(workspace)
        self.notice = Message()
        self.tabs = self._lay_out_jobs()
        self._add_bench_controls()
        self.guard = CloseGuard(workspace, session)

        self.sweep.started.connect(self.train.use_run)
        self.train.trained.connect(self.live.use_model)
        session.noticed.connect(self._notify)
        session.connected.connect(self._retitle)
        self._bind_keys()
        self.toolbar.layers.toggled.connect(self.show_layer_docks)
        workspace.viewer.layers.events.inserted.connect(self._make_room)
        self.toolbar.begin(bench)

    def show_panel(self, panel: QWidget) -> None:
        pages = map(self.tabs.widget, range(self.tabs.count()))
        self.tabs.setCurrentWidget(
            next(page for page in pages if page and page.isAncestorOf(panel))
        )

    def show_layer_docks(self, visible: bool) -> None:
        docks = [d for d in self.main.findChildren(QDockWidget) if d.objectName() in NAPARI_DOCKS]
        if visible and self.main.height() < ROOM_FOR_BOTH_DOCKS:
            self.main.tabifyDockWidget(*docks)
        for dock in docks:
            dock.setVisible(visible)

    def take_drops(self) -> None:
        """In place of napari, whose readers know neither the planes' z nor the optics."""
        canvas: Any = self.main.centralWidget()
        for widget in canvas.findChildren(QWidget):
            widget.setAcceptDrops(False)
        DropTarget(self.main, self._open_dropped)

    def shut_down(self) -> None:
        self.guard.shut_down()

    def _lay_out_jobs(self) -> QTabWidget:
        tabs = QTabWidget()
        pages = {
            "Live": self.live,
            "Z-stack": self.stack,
            "Sweep": self.sweep,
            "Calibrate": self.calibrate,
            "Train": self.train,
            "Files": self.reconstruct,
            "Measure": self.measure,
        }
        for name, panel in pages.items():
            page = QScrollArea()
            page.setWidgetResizable(True)
            page.setFrameShape(QFrame.Shape.NoFrame)
            page.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
            page.setWidget(panel)
            tabs.addTab(page, name)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 4, 0)
        layout.addWidget(tabs, 1)
        layout.addWidget(self.notice)
        self.setMinimumWidth(JOBS_WIDTH)
        self.setStyleSheet(LOOK)
        return tabs

    def _add_bench_controls(self) -> None:
        controls = QWidget()
        controls.setStyleSheet(LOOK)
        layout = QHBoxLayout(controls)
        layout.setContentsMargins(0, 0, 0, 0)
        for panel, share in ((self.exposure, 13), (self.camera, 17), (self.focus, 10)):
            layout.addWidget(panel, share)
        _add_fixed_dock(self.main, controls, "Bench", Qt.DockWidgetArea.BottomDockWidgetArea)
        self.main.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        bar = QToolBar("Bench and Stop", self.main)
        bar.setObjectName("phasescope toolbar")
        bar.setMovable(False)
        bar.addWidget(self.toolbar)
        if hide := bar.toggleViewAction():
            hide.setVisible(False)
        self.main.addToolBar(bar)

    def _bind_keys(self) -> None:
        keys = {
            "Esc": self.session.stop,
            "PgUp": lambda: self.focus.jog(+1),
            "PgDown": lambda: self.focus.jog(-1),
        }
        for key, action in keys.items():
            QShortcut(QKeySequence(key), self.main).activated.connect(action)

    def _make_room(self, event: Any) -> None:
        """For an image that the user has opened or dropped."""
        screen, layer = self.workspace.screen, event.value
        if isinstance(layer, Image) and not screen.holds(layer):
            self.session.stop_live()
            screen.step_back()
            self.toolbar.layers.setChecked(True)
            self.show_panel(self.measure if is_phase(layer) else self.reconstruct)

    def _open_dropped(self, path: Path) -> None:
        self.reconstruct.use_path(path)
        self.show_panel(self.reconstruct)

    def _notify(self, text: str, tone: Any) -> None:
        self.notice.say(text, tone)
        self.notice.setVisible(bool(text))

    def _retitle(self) -> None:
        bench = self.session.bench
        name = f"{bench.name}{' (SIMULATED)' * bench.simulated} - " if bench else ""
        self.workspace.viewer.title = f"{name}phasescope"


def _add_fixed_dock(main: QMainWindow, widget: QWidget, name: str, area: Qt.DockWidgetArea) -> None:
    """Unlike napari's own docks it cannot be closed for good, and spends no room on a title."""
    dock = QDockWidget(name, main)
    dock.setObjectName(f"phasescope {name}")
    dock.setFeatures(QDockWidget.DockWidgetFeature.NoDockWidgetFeatures)
    dock.setTitleBarWidget(QWidget())
    dock.setWidget(widget)
    main.addDockWidget(area, dock)
    main.resizeDocks([dock], [1], Qt.Orientation.Vertical)


def open_window(bench: str | None = None) -> BenchWindow:
    # torch's threads wait for one another, so sharing a core with the painting slows them all.
    torch.set_num_threads(max(1, min(torch.get_num_threads(), (os.cpu_count() or 1) - 1)))
    viewer = Viewer(title="phasescope", show=False)
    window = BenchWindow(workspace_of(viewer), bench)
    _add_fixed_dock(window.main, window, "Jobs", Qt.DockWidgetArea.RightDockWidgetArea)
    window.workspace.screen.come_forward()
    window.show_layer_docks(False)
    window.take_drops()
    window.measure.add_shapes_layer()
    viewer.show()
    fill_small_screen(window.main)
    window.workspace.screen.warm_up()
    viewer.layers.selection.active = window.workspace.screen.phase.layer
    return window
