"""L-BFGS for a cost that has been scaled so that its curvature is near 1 in every direction."""

from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

_HISTORY = 6


def minimise(
    cost: Callable[[Tensor], tuple[float, Tensor]],
    start: Tensor,
    evaluations: int,
    tolerance: float,
    check: Callable[[], None],
) -> tuple[Tensor, float]:
    """The best point found, and how much lower it is. `cost` gives the value and the gradient.

    It stops early once two steps in a row gain less than `tolerance`. `check` may raise.
    """
    history: deque[tuple[Tensor, Tensor, float]] = deque(maxlen=_HISTORY)
    point = start
    value, gradient = cost(point)
    values = [value]
    step = -0.7 * gradient
    for _ in range(evaluations - 1):
        check()
        slope = float(step @ gradient)
        if not slope < 0:
            break
        trial = point + step
        trial_value, trial_gradient = cost(trial)
        if not trial_value <= value + 1e-4 * slope:
            # To the minimum of the parabola through both points; NaN takes the shortest step.
            step *= max(0.1, -slope / (2 * (trial_value - value - slope)))
            continue
        change = trial_gradient - gradient
        if (curvature := float(step @ change)) > 0:
            history.append((step, change, curvature))
        point, value, gradient = trial, trial_value, trial_gradient
        values.append(value)
        step = _newton_step(gradient, history)
        if len(values) > 2 and values[-3] - value < tolerance:
            break
    # While the descent goes as foreseen, the last step needs no evaluation to bear it out.
    foreseen = -float(step @ gradient) / 2
    if len(values) > 2 and 0 < foreseen < 1.5 * (values[-2] - value):
        return point + step, values[0] - value + foreseen
    return point, values[0] - value


def _newton_step(gradient: Tensor, history: deque[tuple[Tensor, Tensor, float]]) -> Tensor:
    """The two-loop recursion (Nocedal, Math. Comp. 35, 773, 1980)."""
    direction = torch.neg(gradient)
    shares = []
    for step, change, curvature in reversed(history):
        shares.append(float(step @ direction) / curvature)
        direction.sub_(change, alpha=shares[-1])
    if history:
        _, change, curvature = history[-1]
        direction *= curvature / float(change @ change)
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction.add_(step, alpha=share - float(change @ direction) / curvature)
    return direction
