"""Training a model on a sweep, in a process of its own, with its curves."""

from pathlib import Path
from typing import Any

from ...optics import Progress
from ...reconstruction.learned import CurvePoint, TrainingPlan, train
from ..controls import PathField, button, choice, number, value_or_none
from ..places import unused_path
from ..plots import Plot
from ..threads import Signal
from ..workspace import Workspace
from .panel import Panel

MODEL_ENDING = ".safetensors"


class TrainPanel(Panel):
    trained = Signal(object)  # the model's path

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.run = PathField("a sweep's run", "folder")
        self.model = PathField("the model's file, to be made", "new")
        self.method = choice(("unrolled", "ls-dnn"))
        self.photons = number(0, 0, 1e6, "photons a pixel", 2, unset="the run's first")
        self.minutes = number(8, 0.01, 10_000, "min", 2)
        self.start = button("Train", self._start, "Training that was paused carries on")
        self.curves = Plot("minutes", "validation PCC", height=160)
        self.losses = Plot("minutes", "loss", height=160)
        self.losses.add_legend()
        self.curves.add_legend()
        self.job = workspace.new_job("Training", "Pause")
        self.points: list[CurvePoint] = []
        self._curves_of: Path | None = None

        fields = {"Run": self.run, "Model": self.model, "Method": self.method}
        for label, field in (fields | {"Level": self.photons, "Time": self.minutes}).items():
            self.form.addRow(label, field)
            self.gate(field, self.job.why_busy)
        self.add_actions(self.start, self.start)
        for part in (self.job, self.curves, self.losses):
            self.form.addRow(part)
        self.gate(self.start, self.job.why_busy, self._why_not)
        workspace.preferences.remember(
            "train", run=self.run, model=self.model, method=self.method, minutes=self.minutes
        )

    def use_run(self, path: Path) -> None:
        if not self.job.running and path != self.run.path:
            self.run.set_path(path)
            self.model.set_path(unused_path(path.parent, "model", MODEL_ENDING))

    def redraw(self) -> None:
        paused = self.points and not self.job.running and self._curves_of == self.model.path
        self.start.setText("Resume training" if paused and not self._why_not() else "Train")
        self.workspace.prepare_process()

    def _why_not(self) -> str | None:
        if self.run.path is None:
            return "Choose a sweep's run."
        if self.model.path is None:
            return "Name the model's file."
        return "That model exists. Name another file." if self.model.path.is_file() else None

    def _start(self) -> None:
        run, model = self.run.required(), self.model.required()
        fields: dict[str, Any] = {
            "method": self.method.currentText(),
            "photons": value_or_none(self.photons),
            "minutes": self.minutes.value(),
        }
        if model != self._curves_of:
            self._curves_of, self.points = model, []
            self.curves.show_curves({})
            self.losses.show_curves({})
        callbacks = {"on_point": lambda point: self.workspace.gui.post(self._plot, point)}
        process = self.workspace.take_process()

        def work(progress: Progress) -> Any:
            plan = TrainingPlan(**fields)
            return process.run(train, run, model, plan, progress=progress, callbacks=callbacks)

        self.job.start(work, self._finish)

    def _plot(self, point: CurvePoint) -> None:
        self.points.append(point)
        stages = dict.fromkeys(each.stage for each in self.points)
        self.curves.show_curves({stage: self._curve(stage, "validation_pcc") for stage in stages})
        kinds = ("training", "validation")
        self.losses.show_curves({kind: self._curve(point.stage, f"{kind}_loss") for kind in kinds})

    def _curve(self, stage: str, score: str) -> tuple[list[float], list[float]]:
        points = [point for point in self.points if point.stage == stage]
        return [point.seconds / 60 for point in points], [getattr(point, score) for point in points]

    def _finish(self, summary: Any) -> str:
        self.trained.emit(summary.model_path)
        return "\n".join([f"Saved {summary.model_path.name}. Try it under Live.", *summary.notes])
