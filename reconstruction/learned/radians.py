"""From an output of arbitrary scale and offset (Deng et al. 2020, Eq. 17) back to radians."""

import torch

from .scores import standardise

_CLUES = 5
_RIDGE = 1.0


class RadianMap(torch.nn.Module):
    """Predicts each image's mean phase and contrast from the output and the network's input.

    It is linear in a few moments of the two, and is fitted once, on validation pairs. NPCC lets
    scale and offset wander from image to image, so one histogram match for all does far worse.
    """

    weights: torch.Tensor
    least_contrast: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("weights", torch.zeros(1 + _CLUES, 2))
        self.register_buffer("least_contrast", torch.zeros(()))

    def forward(self, output: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
        mean, contrast = (self.weights[0] + _clues(output, source) @ self.weights[1:]).T
        contrast = contrast.clamp(min=self.least_contrast)
        return mean[:, None, None] + contrast[:, None, None] * standardise(output)

    def fit(self, output: torch.Tensor, source: torch.Tensor, truth: torch.Tensor) -> None:
        """Ridge regression, which with very few pairs falls back on their averages."""
        clues = _clues(output, source).double()
        wanted = torch.stack([_mean(truth), _mean(truth * standardise(output))], 1).double()
        centre, spread = clues.mean(0), clues.std(0, correction=0) + 1e-6
        scaled = (clues - centre) / spread
        ridge = _RIDGE * torch.eye(_CLUES, device=clues.device)
        slopes = torch.linalg.solve(scaled.T @ scaled + ridge, scaled.T @ wanted) / spread[:, None]
        self.weights.copy_(torch.vstack([wanted.mean(0) - centre @ slopes, slopes]))
        self.least_contrast.copy_(0.1 * wanted[:, 1].abs().mean())


def _mean(images: torch.Tensor) -> torch.Tensor:
    return images.mean((-2, -1))


def _clues(output: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    moments = [f(image) for image in (output, source) for f in (_mean, _deviation)]
    return torch.stack([*moments, _mean(source * standardise(output))], 1)


def _deviation(images: torch.Tensor) -> torch.Tensor:
    return images.std((-2, -1))
