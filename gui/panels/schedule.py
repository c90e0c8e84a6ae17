"""The planes of a z-stack, with their sensitivity redrawn as the user types."""

from math import log10
from typing import Any

from qtpy.QtWidgets import QDoubleSpinBox, QLineEdit

from ...acquisition.schedule import KINDS, OPTIONS, Option
from ...acquisition.schedule_sensitivity import sensitivity
from ...acquisition.stack import bench_schedule
from ...devices import Bench
from ...optics import PhasescopeError
from ..controls import Message, choice, line, number, value_or_none
from ..plots import FILLED, Plot
from ..session import Session
from ..workspace import Workspace
from .panel import BenchPanel

TICKS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3)


class SchedulePanel(BenchPanel):
    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self.spacing = choice(kind.title for kind in KINDS)
        self.fields = {name: _field(option) for name, option in OPTIONS.items() if option.label}
        planes: Any = self.fields["planes"]
        planes.setStepType(planes.StepType.DefaultStepType)
        planes.setSingleStep(2)
        self.plot = Plot("spatial frequency (1/µm)", "sensitivity", height=150)
        self.plot.area.setLogMode(x=True)
        self.plot.area.setYRange(0, 1)
        self.plot.area.getAxis("bottom").setTicks([[(log10(f), f"{f:g}") for f in TICKS]])
        self.summary = Message()
        self.z_um: tuple[float, ...] = ()
        self._planned_for: object = None

        self.form.setContentsMargins(0, 0, 0, 0)
        self.form.addRow("Spacing", self.spacing)
        for name, field in self.fields.items():
            field.setToolTip(OPTIONS[name].help)
            self.form.addRow(OPTIONS[name].label, field)
        self.form.addRow(self.plot)
        self.form.addRow(self.summary)
        workspace.preferences.remember("schedule", spacing=self.spacing, **self.fields)

    def why_invalid(self) -> str | None:
        return None if self.z_um else "Mend the planes above."

    def plan_again(self) -> None:
        """The room that the stage has depends on where it stands now."""
        self._planned_for = None
        self.redraw()

    def redraw(self) -> None:
        kind, bench = KINDS[self.spacing.currentIndex()], self.session.bench
        asked = {o.name: _value(o, self.fields[o.name]) for o in kind.options if o.label}
        for name, field in self.fields.items():
            self.show_row(field, name in asked)
        if bench is None or bench.stage is None or bench.camera is None:
            self._planned_for = None
            self._show((), "")
        elif (bench, bench.optics, asked) != self._planned_for:
            self._planned_for = bench, bench.optics, asked
            self._plan(bench, asked)

    def _plan(self, bench: Bench, asked: dict[str, Any]) -> None:
        try:
            z_um = bench_schedule(bench, **asked)
            curves = sensitivity(z_um, bench.optics)
        except PhasescopeError as error:
            self._show((), str(error))
            return
        self._show(
            z_um,
            "z = " + ", ".join(f"{z:.4g}" for z in z_um[:13]) + " …" * (len(z_um) > 13) + " µm",
        )
        self.plot.show_curves({"best": (curves.frequency_per_um, curves.best)}, **FILLED)

    def _show(self, z_um: tuple[float, ...], text: str) -> None:
        self.z_um = z_um
        self.summary.say(text, "error" if text and not z_um else "plain")
        if not z_um:
            self.plot.show_curves({})


def _field(option: Option) -> QDoubleSpinBox | QLineEdit:
    if option.type is str:
        return line(text=str(option.example or ""))
    unit = "µm" if option.name.endswith("_um") else ""
    # A count or a ratio of 1 makes no schedule, so there it stands for "auto".
    lowest, decimals = 0 if unit else 1, 0 if option.type is int else 2
    unset = "" if option.required else "auto"
    return number(float(option.example or lowest), lowest, 100_000, unit, decimals, unset)


def _value(option: Option, field: QDoubleSpinBox | QLineEdit) -> Any:
    if isinstance(field, QLineEdit):
        return field.text() if option.required else field.text() or None
    value = field.value() if option.required else value_or_none(field)
    return None if value is None else option.type(value)
