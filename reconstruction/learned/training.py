"""From a sweep to a model file."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import torch

from ...optics import InputError, Progress, full_gpu_in_words
from ...storage import StorageError, refuse_existing, require_writable, software_version
from ...storage.sweep import SweepRun
from . import curves
from .checkpoint import Checkpoint, Standing
from .curves import CurvePoint
from .design import Design
from .model import ModelCard, PhaseModel, fingerprint, load_model
from .pairs import Batches, read_pairs, split_for_training
from .plan import TrainingPlan
from .ranks import Ranks, join_ranks
from .runs import unfinished_note
from .setting import Setting
from .tensor_file import Tensors
from .trainer import Budget, Trainer

_BATCH_PIXELS = {"cpu": 2**15, "cuda": 2**19}
_LARGEST_BATCH = 32
_VALIDATION_PIXELS = 2**21
_FINE_TUNING_PACE = 0.3
_GOOD_AGREEMENT, _LEAST_AGREEMENT = 0.8, 0.25


@dataclass(frozen=True)
class TrainingSummary:
    """`reading_s` is the part of `seconds` in which training waited for data."""

    model_path: Path
    curves_path: Path
    method: str
    photons: float
    device: str
    rank: int
    ranks: int
    measured_pairs: int
    steps: int
    seconds: float
    reading_s: float
    validation_pcc: float
    notes: tuple[str, ...]


def train(
    run: str | Path,
    output: str | Path,
    plan: TrainingPlan | None = None,
    *,
    overwrite: bool = False,
    progress: Progress | None = None,
    on_point: Callable[[CurvePoint], None] | None = None,
    on_message: Callable[[str], None] | None = None,
) -> TrainingSummary:
    """Writes the model to `output`, and its curves beside it as .curves.csv and .curves.png.

    After a kill or a cancel, the same call carries on from the checkpoint beside `output`, unless
    `overwrite` is given with another plan. Under `torchrun`, every rank makes this call.
    `on_message` hears at the start what will be trained, and the notes that are known by then.
    """
    plan, output = plan or TrainingPlan(), Path(output)
    if output.is_dir() or output.suffix.lower() == ".zarr":
        raise InputError(f"{output} names a folder. Name a file, such as model.safetensors.")
    refuse_existing(output, overwrite)
    require_writable(output)
    with full_gpu_in_words(), join_ranks(plan.device) as ranks:
        job = _Job(SweepRun(run), output, plan, ranks, overwrite)
        if on_message and ranks.leads:
            for line in job.announcement():
                on_message(line)
        return job.run(progress or Progress(), on_point or (lambda point: None))


class _Job:
    def __init__(
        self, sweep: SweepRun, output: Path, plan: TrainingPlan, ranks: Ranks, overwrite: bool
    ) -> None:
        self._began = time.monotonic()
        self._sweep, self._output, self._plan, self._ranks = sweep, output, plan, ranks
        self._overwrite, self._level = overwrite, sweep.level(plan.photons)
        self._training, self._held_back = split_for_training(sweep, self._level)
        self._model = _starting_model(plan, Setting.of_sweep(sweep, self._level), ranks.device)
        self._notes = [*self._model.calibration.notes, *unfinished_note(sweep, self._level)]
        self._damaged: set[int] = set()
        self._pixels = math.prod(sweep.pattern_shape)
        self._validation = self._read_validation(self._held_back)
        self._synthetic = self._calibration_fits() and plan.synthetic
        stem = output.name.removesuffix(".safetensors")
        self._table, self._plot = (output.with_name(f"{stem}.curves.{e}") for e in ("csv", "png"))
        self._checkpoint = Checkpoint(output.with_name(f"{stem}.checkpoint"), self._identity())
        self._start = self._standing()

    def announcement(self) -> list[str]:
        model, pairs = self._model, len(self._training)
        what = f"{pairs:,} measured pairs at {model.photons:g} photon(s) a pixel"
        return [f"Training {model.method} on {what}, on {self._ranks.device}.", *self._notes]

    def run(self, progress: Progress, on_point: Callable[[CurvePoint], None]) -> TrainingSummary:
        standing, saved = self._start

        def record(point: CurvePoint) -> None:
            if self._ranks.leads:
                # On Windows a spreadsheet may hold the table open, which must not end a training.
                with suppress(StorageError, PermissionError):
                    curves.save_table(standing.curve, self._table)
                on_point(point)

        keep = self._checkpoint.save if self._ranks.leads else lambda standing, tensors: None
        with closing(self._batches()) as batches, self._saying_how_to_resume():
            budget = self._budget(batches.size)
            Trainer(
                self._model, batches, self._validation, budget, self._ranks, progress, keep, record
            ).run(standing, saved)
        self._damaged |= batches.damaged
        summary = self._summary(standing, batches.waited_s)
        if self._ranks.leads:
            self._save(summary, standing)
        return summary

    @contextmanager
    def _saying_how_to_resume(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt as interrupt:
            if self._checkpoint.path.exists():
                interrupt.add_note(f"Repeat the command to carry on from {self._checkpoint.path}.")
            raise

    def _read_validation(self, indices: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        pairs = []
        for index in indices[: max(16, _VALIDATION_PIXELS // self._pixels)]:
            try:
                pairs.append(read_pairs(self._sweep, [index], self._level, self._model.light))
            except StorageError:
                self._damaged.add(index)
                if len(self._damaged) > len(indices) / 2:
                    raise
        moduli, phases = zip(*pairs, strict=True)
        return torch.cat(moduli), torch.cat(phases)

    def _calibration_fits(self) -> bool:
        """Whether pairs made by the calibrated model look like the measured ones."""
        light, (moduli, phases) = self._model.light, self._validation
        agreement = light.agreement(light.wave.intensity(phases), moduli)
        shown = f"The frames show {agreement:.0%} of the fringes that the calibration predicts"
        if not agreement > _LEAST_AGREEMENT:
            raise InputError(f"{shown}. Run `phasescope calibrate` and record the sweep again.")
        if agreement < _GOOD_AGREEMENT:
            self._notes.append(f"{shown}, so only measured pairs were used. Calibrate again.")
        return agreement >= _GOOD_AGREEMENT

    def _identity(self) -> dict[str, object]:
        plan, design = self._plan, self._model.card.design
        return design.model_dump(mode="json") | {
            "the run's id": self._sweep.run.header.run_id,
            "photons": self._model.photons,
            "seed": plan.seed,
            "synthetic": plan.synthetic,
            "the model to fine-tune": plan.fine_tune and Path(plan.fine_tune).name,
        }

    def _standing(self) -> tuple[Standing, Tensors]:
        standing, saved = Standing(), {}
        if self._checkpoint.path.exists():
            with suppress(*[InputError] * self._overwrite):
                standing, saved = self._checkpoint.load()
                self._notes.append(f"Carried on from step {standing.step} of an earlier training.")
        if self._ranks.agree(standing.step) != [standing.step]:
            raise InputError(f"Every node must see {self._checkpoint.path}. Use a shared folder.")
        standing.seconds += time.monotonic() - self._began
        return standing, saved

    def _batches(self) -> Batches:
        ranks, light = self._ranks, self._model.light
        pixels = _BATCH_PIXELS.get(ranks.device.type, _BATCH_PIXELS["cpu"])
        size = min(max(1, pixels // self._pixels), _LARGEST_BATCH)
        seed = (self._plan.seed, ranks.rank)
        return Batches(self._sweep, self._level, self._training, light, size, seed, self._synthetic)

    def _budget(self, batch_size: int) -> Budget:
        plan, steps = self._plan, math.inf
        if plan.epochs is not None:
            steps = math.ceil(plan.epochs * len(self._training) / (batch_size * self._ranks.count))
        pace = _FINE_TUNING_PACE if plan.fine_tune else 1.0
        return Budget(60 * (plan.minutes or math.inf), steps, pace)

    def _summary(self, standing: Standing, reading_s: float) -> TrainingSummary:
        if self._damaged:
            self._notes.append(
                f"{len(self._damaged)} damaged pairs were left out. `phasescope verify` lists them."
            )
        last_stage = [point for point in standing.curve if point.stage == standing.curve[-1].stage]
        best = min(last_stage, key=lambda point: point.validation_loss)
        return TrainingSummary(
            model_path=self._output,
            curves_path=self._plot,
            method=self._model.method,
            photons=self._model.photons,
            device=str(self._ranks.device),
            rank=self._ranks.rank,
            ranks=self._ranks.count,
            measured_pairs=len(self._training),
            steps=standing.step,
            seconds=standing.seconds,
            reading_s=reading_s,
            validation_pcc=best.validation_pcc,
            notes=tuple(self._notes),
        )

    @torch.no_grad()
    def _save(self, summary: TrainingSummary, standing: Standing) -> None:
        model, sweep = self._model, self._sweep
        model.network.fit_radians(model.light, *self._validation)
        model.baselines.fit_radians(model.light, *self._validation)
        for index in self._training + self._held_back:
            with suppress(StorageError):
                model.seen.add(fingerprint(sweep.pattern(index)))
        facts = ("device", "ranks", "measured_pairs", "steps", "seconds", "validation_pcc")
        record = {name: getattr(summary, name) for name in facts}
        record |= {"software": software_version(), "simulated": sweep.simulated}
        model.card = model.card.replace(training=self._checkpoint.job | record)
        model.save(self._output, self._overwrite)
        self._checkpoint.path.unlink(missing_ok=True)
        curves.save_plot(standing.curve, self._plot)


def _starting_model(plan: TrainingPlan, setting: Setting, device: torch.device) -> PhaseModel:
    earlier = None if plan.fine_tune is None else load_model(plan.fine_tune, device)
    design = Design.for_plan(plan, setting.geometry, device.type == "cuda")
    if earlier is not None:
        if plan.method not in (None, earlier.method):
            raise InputError(f"{plan.fine_tune} is {earlier.method}: fine-tuning keeps the method.")
        kept = earlier.card.design
        q = kept.q if plan.q is None else plan.q
        design = kept.replace(grid_step=design.grid_step, wiener_steps=design.wiener_steps, q=q)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(plan.seed)
        model = PhaseModel(ModelCard(design=design, setting=setting), device)
    if earlier is not None:
        model.restore(earlier.tensors())
    return model
