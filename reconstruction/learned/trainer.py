"""The training loop: spends a budget on a network's lessons, and keeps each one's best state."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch

from ...optics import Cancelled, Progress
from .checkpoint import Standing
from .curves import CurvePoint
from .model import PhaseModel
from .network import Lesson
from .optimiser import learning_rate
from .pairs import Batches
from .ranks import Ranks
from .scores import pcc
from .stepper import Stepper
from .tensor_file import Tensors, under_prefix, with_prefix

_VALIDATIONS = 20
_CHECKPOINT_INTERVAL_S = 10.0
_VALIDATION_SHARE = 0.04  # of a budget in minutes


@dataclass(frozen=True)
class Budget:
    """Either may be infinite. `pace` scales the learning rate."""

    seconds: float
    steps: float
    pace: float = 1.0

    def spent(self, step: int, seconds: float) -> float:
        return max(step / self.steps, seconds / self.seconds)


@dataclass
class Trainer:
    """`keep` is handed the state to put in a checkpoint, and `on_point` each validation."""

    model: PhaseModel
    batches: Batches
    validation: tuple[torch.Tensor, torch.Tensor]
    budget: Budget
    ranks: Ranks
    progress: Progress
    keep: Callable[[Standing, Tensors], None]
    on_point: Callable[[CurvePoint], None]

    def run(self, standing: Standing, saved: Tensors) -> None:
        """`saved` is empty, or what `keep` was given together with `standing`."""
        self._standing, self._began = standing, time.monotonic() - standing.seconds
        lessons = self.model.network.lessons()
        while standing.lesson < len(lessons):
            start = sum(lesson.share for lesson in lessons[: standing.lesson])
            self._begin(lessons[standing.lesson], saved)
            self._teach(lessons[standing.lesson], start)
            self.model.network.load_state_dict(self._best)
            standing.lesson, standing.best_loss, saved = standing.lesson + 1, math.inf, {}

    def _begin(self, lesson: Lesson, saved: Tensors) -> None:
        self._stepper = Stepper(lesson, self.model.light)
        self._losses: list[torch.Tensor] = []
        self._validation_s = 0.0
        if not saved:
            self._best = self._weights()
            self._validate(lesson)
            return
        self.model.network.load_state_dict(under_prefix("weights", saved))
        self._best = under_prefix("best", saved)
        for name, tensor in under_prefix("optimiser", saved).items():
            self._stepper.optimiser.state[name].copy_(tensor)

    def _teach(self, lesson: Lesson, start: float) -> None:
        standing, budget = self._standing, self.budget
        spent, kept_s = self._spent(), -math.inf
        validated = spent
        while spent < start + lesson.share - 1e-9 or not self._losses:
            if standing.seconds - kept_s > _CHECKPOINT_INTERVAL_S:
                kept_s = self._checkpoint()
            self._report(lesson, spent)
            expected_steps = standing.step / spent if standing.step else budget.steps
            batch = self.batches.take(standing.step, expected_steps)
            rate = budget.pace * learning_rate((spent - start) / lesson.share)
            self._losses = [*self._losses[-199:], self._stepper(*batch, rate)]
            standing.step += 1
            spent = self._spent()
            if self._validation_due(validated, spent) and spent < start + lesson.share - 1e-9:
                self._validate(lesson)
                validated = spent
        self._validate(lesson)

    def _spent(self) -> float:
        (self._standing.seconds,) = self.ranks.agree(time.monotonic() - self._began)
        return self.budget.spent(self._standing.step, self._standing.seconds)

    def _validation_due(self, validated: float, spent: float) -> bool:
        affordable = self._validation_s / _VALIDATION_SHARE / self.budget.seconds
        next_mark = int(spent * _VALIDATIONS) > int(validated * _VALIDATIONS)
        return next_mark and spent - validated > affordable

    def _report(self, lesson: Lesson, spent: float) -> None:
        correlation = self._standing.curve[-1].validation_pcc
        try:
            self.progress.update(min(spent, 1), f"{lesson.name}: validation PCC {correlation:.3f}")
        except Cancelled:
            self._checkpoint()
            raise

    @torch.no_grad()
    def _validate(self, lesson: Lesson) -> None:
        standing, began = self._standing, time.monotonic()
        losses, correlations = [], []
        parts = (part.split(2 * self.batches.size) for part in self.validation)
        for modulus, truth in zip(*parts, strict=True):
            loss, estimate = lesson.objective(self.model.light, modulus, truth)
            losses.append(loss)
            correlations.append(pcc(estimate, truth))
        loss, correlation = (float(torch.cat(values).mean()) for values in (losses, correlations))
        loss, self._validation_s = self.ranks.agree(loss, time.monotonic() - began)
        if loss < standing.best_loss:
            standing.best_loss, self._best = loss, self._weights()
        elif not math.isfinite(loss):
            self._go_back()
        training = float(torch.stack(self._losses).mean()) if self._losses else math.nan
        self._losses = []
        point = CurvePoint(
            lesson.name, standing.step, standing.seconds, training, loss, correlation
        )
        standing.curve.append(point)
        self.on_point(point)

    def _go_back(self) -> None:
        """After a step that has blown up."""
        self.model.network.load_state_dict(self._best)
        for tensor in self._stepper.optimiser.state.values():
            tensor.zero_()

    def _weights(self) -> Tensors:
        return {name: tensor.clone() for name, tensor in self.model.network.state_dict().items()}

    def _checkpoint(self) -> float:
        tensors = with_prefix("weights", self._weights()) | with_prefix("best", self._best)
        self.keep(self._standing, tensors | with_prefix("optimiser", self._stepper.optimiser.state))
        return self._standing.seconds
