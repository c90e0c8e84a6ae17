"""The planes of a z-stack, with their sensitivity redrawn as the user types."""

from math import log10

from ...acquisition.schedule import DEFAULT_PLANES, even_schedule, sensitivity
from ...acquisition.stack_plan import StackPlan, bench_schedule
from ...devices import Bench
from ...optics import PhasescopeError
from ...storage import parse_z_list
from ..controls import Message, choice, line, number, row, value_or_none
from ..plots import FILLED, Plot
from ..session import Session
from ..workspace import Workspace
from .panel import BenchPanel

EXPONENTIAL, EVEN, LISTED = "Exponential", "Even steps", "My own list"
TICKS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3)


class SchedulePanel(BenchPanel):
    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self.spacing = choice((EXPONENTIAL, EVEN, LISTED))
        self.planes = number(1, 1, 501, "planes", unset="auto")
        self.planes.setStepType(self.planes.StepType.DefaultStepType)
        self.planes.setSingleStep(2)
        self.beta = number(1, 1, 20, decimals=2, unset="auto")
        self.beta.setToolTip("Each plane lies this many times as far from focus as the one before")
        self.step = number(2, 0.01, 1000, "µm", 2)
        self.listed = line("-8, -2, 0, 2, 8")
        self.plot = Plot("spatial frequency (1/µm)", "sensitivity", height=150)
        self.plot.area.setLogMode(x=True)
        self.plot.area.setYRange(0, 1)
        self.plot.area.getAxis("bottom").setTicks([[(log10(f), f"{f:g}") for f in TICKS]])
        self.summary = Message()
        self.z_um: tuple[float, ...] = ()
        self._planned_for: object = None

        self.form.setContentsMargins(0, 0, 0, 0)
        self.form.addRow("Planes", row(self.spacing, self.planes))
        self.form.addRow("Ratio β", self.beta)
        self.form.addRow("Step", self.step)
        self.form.addRow("z (µm)", self.listed)
        self.form.addRow(self.plot)
        self.form.addRow(self.summary)
        self.gate(self.planes, self._why_no_count)
        workspace.preferences.remember(
            "schedule",
            spacing=self.spacing,
            planes=self.planes,
            beta=self.beta,
            step_um=self.step,
            listed=self.listed,
        )

    def why_invalid(self) -> str | None:
        return None if self.z_um else "Mend the planes above."

    def plan_again(self) -> None:
        """The room that the stage has depends on where it stands now."""
        self._planned_for = None
        self.redraw()

    def redraw(self) -> None:
        spacing, bench = self.spacing.currentText(), self.session.bench
        for field, kind in ((self.beta, EXPONENTIAL), (self.step, EVEN), (self.listed, LISTED)):
            self.show_row(field, spacing == kind)
        if bench is None or bench.stage is None or bench.camera is None:
            self._planned_for = None
            self._show((), "")
        else:
            self._plan(bench)

    def _why_no_count(self) -> str | None:
        return "The list gives the planes." if self.spacing.currentText() == LISTED else None

    def _plan(self, bench: Bench) -> None:
        fields = (self.planes, self.beta, self.step, self.listed)
        asked = bench, bench.optics, self.spacing.currentText(), *(field.text() for field in fields)
        if asked == self._planned_for:
            return
        self._planned_for = asked
        try:
            z_um = StackPlan(self._schedule(bench)).z_um
            curves = sensitivity(z_um, bench.optics)
        except PhasescopeError as error:
            self._show((), str(error))
            return
        self._show(
            z_um,
            "z = " + ", ".join(f"{z:.3g}" for z in z_um[:13]) + " …" * (len(z_um) > 13) + " µm",
        )
        self.plot.show_curves({"best": (curves.frequency_per_um, curves.best)}, **FILLED)

    def _schedule(self, bench: Bench) -> tuple[float, ...]:
        planes = None if value_or_none(self.planes) is None else int(self.planes.value())
        if self.spacing.currentText() == LISTED:
            return parse_z_list(self.listed.text())
        if self.spacing.currentText() == EVEN:
            return even_schedule(self.step.value(), planes or DEFAULT_PLANES)
        return bench_schedule(bench, beta=value_or_none(self.beta), planes=planes)

    def _show(self, z_um: tuple[float, ...], text: str) -> None:
        self.z_um = z_um
        self.summary.say(text, "error" if text and not z_um else "plain")
        if not z_um:
            self.plot.show_curves({})
