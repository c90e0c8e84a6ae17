"""The paper's three scores, for images (..., y, x). None of them rescales an estimate."""

import numpy as np
import torch


def standardise(images: torch.Tensor) -> torch.Tensor:
    """Each image with a mean of 0 and a deviation of 1; a flat one stays 0."""
    centred = images - images.mean((-2, -1), keepdim=True)
    return centred * (centred.square().mean((-2, -1), keepdim=True) + 1e-10).rsqrt()


def pcc(estimate: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """Pearson's correlation: Eq. 16 of Deng et al. 2020, without its minus sign."""
    return (standardise(estimate) * standardise(truth)).mean((-2, -1))


def psnr_db(estimate: torch.Tensor, truth: torch.Tensor, peak_rad: float) -> torch.Tensor:
    mse = (estimate - truth).square().mean((-2, -1))
    return -10 * (mse / peak_rad**2).clamp(min=1e-12).log10()


def ssim(estimate: torch.Tensor, truth: torch.Tensor, peak_rad: float) -> torch.Tensor:
    """With the Gaussian window of Wang et al. 2004. Images are (batch, y, x)."""
    from skimage.metrics import structural_similarity

    window = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    pairs = zip(estimate.cpu().numpy(), truth.cpu().numpy(), strict=True)
    values = [structural_similarity(*pair, data_range=peak_rad, **window) for pair in pairs]
    return torch.tensor(np.array(values))
