"""The strip that is always in view: which bench, whether it is real, and Stop."""

from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QHBoxLayout, QLabel, QSizePolicy

from ...devices import built_in_benches
from ..controls import button, choice
from ..session import Session
from ..workspace import Workspace
from .panel import BenchPanel

DEFAULT_BENCH = "sim"
BADGE = "QLabel {{ background: {}; color: {}; font-weight: bold; padding: 4px 10px }}"
BADGES = {
    "SIMULATED": BADGE.format("#f0b429", "black"),
    "Real bench": BADGE.format("#2f7d4f", "white"),
    "Connecting…": "",
    "Not connected": "",
}
STOP_LOOK = """
    QPushButton { background: #d02f2f; color: white; font-weight: bold; padding: 7px 30px }
    QPushButton:hover { background: #ee4040 }
"""


class Toolbar(BenchPanel):
    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self.benches = choice(built_in_benches())
        self.benches.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.benches.setFixedWidth(190)
        self.open_file = button("Bench file…", self._choose_file)
        self.connect_button = button("Connect", self._toggle)
        self.connect_button.setMinimumWidth(90)
        self.badge = QLabel()
        self.activity = QLabel()
        self.layers = button("Layers", lambda: None, "Show napari's layer list and controls")
        self.layers.setCheckable(True)
        self.stop = button("STOP (Esc)", session.stop, "Halt the stage and make the bench safe")
        self.stop.setStyleSheet(STOP_LOOK)
        self.stop.setFocusPolicy(Qt.FocusPolicy.NoFocus)

        strip = QHBoxLayout()
        strip.setSpacing(8)
        for part in (
            QLabel("Bench"),
            self.benches,
            self.open_file,
            self.connect_button,
            self.badge,
        ):
            strip.addWidget(part)
        strip.addWidget(self.activity, 1)
        strip.addWidget(self.layers)
        strip.addWidget(self.stop)
        self.form.setContentsMargins(8, 0, 8, 0)
        self.form.addRow(strip)
        for control in (self.benches, self.open_file, self.connect_button):
            self.gate(control, self._why_connecting, session.why_busy)
        self.benches.activated.connect(lambda _: self.connect_to(self.benches.currentData()))
        for index in range(self.benches.count()):
            self.benches.setItemData(index, self.benches.itemText(index))
        if (own := Path("bench.toml")).is_file():
            self.benches.addItem(own.name, str(own.absolute()))

    def begin(self, source: str | None) -> None:
        """Real hardware is touched only when the user names it."""
        last = self.workspace.preferences.get("bench/source") or DEFAULT_BENCH
        if source or last in built_in_benches():
            self.connect_to(source or last)
        else:
            self._select(last)

    def connect_to(self, source: str) -> None:
        if source not in built_in_benches() and Path(source).exists():
            source = str(Path(source).absolute())
        self._select(source)
        self.session.connect_bench(source)

    def fit_bench(self, bench: object) -> None:
        self.workspace.preferences.set("bench/source", self.benches.currentData())

    def redraw(self) -> None:
        session, bench = self.session, self.session.bench
        if bench:
            state = "SIMULATED" if bench.simulated else "Real bench"
        else:
            state = "Connecting…" if session.connecting else "Not connected"
        if state != self.badge.text():
            self.badge.setText(state)
            self.badge.setStyleSheet(BADGES[state])
        self.connect_button.setText("Disconnect" if bench else "Connect")
        self.activity.setText("  ".join(filter(None, (j.why_busy() for j in self.workspace.jobs))))

    def _why_connecting(self) -> str | None:
        return self.session.why_no_bench() if self.session.connecting else None

    def _select(self, source: str) -> None:
        if self.benches.findData(source) < 0:
            self.benches.addItem(Path(source).name, source)
        self.benches.setCurrentIndex(self.benches.findData(source))

    def _choose_file(self) -> None:
        chosen, _ = QFileDialog.getOpenFileName(self, "Bench file", "", "Bench file (*.toml)")
        if chosen:
            self.connect_to(chosen)

    def _toggle(self) -> None:
        self.session.connect_bench(None if self.session.bench else self.benches.currentData())
