"""Scoring a model on a sweep, beside the classical baselines (Deng et al. 2020, Table 1)."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from ...optics import InputError, Progress, full_gpu_in_words
from .cosine import CosineTransform
from .ls_dnn import HIGH_BAND
from .model import PhaseModel, fingerprint
from .pairs import read_pairs
from .resolution import TwoPoints, two_point_test
from .runs import RunReconstruction
from .scores import pcc, psnr_db, ssim
from .spectra import MeanSpectrum

TRUTH = "Displayed"
_SAMPLES = 8
_FEW_IMAGES = 20


@dataclass(frozen=True)
class Scores:
    """Means over the images, and deviations from image to image.

    `high_band_kept` is the power above 0.15 cycles a pixel over the displayed phase's, noise
    included. `two_point_px` is the least distance resolved, or None if none up to 12 pixels is.
    """

    pcc: float
    pcc_std: float
    psnr_db: float
    psnr_db_std: float
    ssim: float
    ssim_std: float
    high_band_kept: float
    two_point_px: int | None


@dataclass(frozen=True)
class Evaluation:
    """`rows` ends with the model's final output. `samples` has a few images of every output."""

    method: str
    photons: float
    images: int
    trained_on: int
    simulated: bool
    rows: dict[str, Scores]
    notes: tuple[str, ...]
    spectra: dict[str, MeanSpectrum]
    two_points: dict[str, TwoPoints]
    samples: dict[str, torch.Tensor]
    phase_limits: tuple[float, float]

    @property
    def final(self) -> Scores:
        return list(self.rows.values())[-1]

    def as_dict(self) -> dict[str, Any]:
        facts = ("method", "photons", "images", "trained_on", "simulated", "notes")
        rows = {name: asdict(scores) for name, scores in self.rows.items()}
        return asdict(self.final) | {name: getattr(self, name) for name in facts} | {"rows": rows}


@full_gpu_in_words()
@torch.no_grad()
def evaluate(
    model: PhaseModel,
    run: str | Path,
    photons: float | None = None,
    split: str = "test",
    progress: Progress | None = None,
) -> Evaluation:
    """Every map to radians comes from the model file, so no score uses its own image's truth."""
    job, progress = RunReconstruction(model, run, photons), progress or Progress()
    model, sweep = job.model, job.sweep
    indices = sweep.indices(job.level, split)
    if not indices:
        raise InputError(f"{sweep.path} has no {split} pairs at this level. Use --split all.")
    tally = _Tally(model)
    size = model.batch_size
    for start in range(0, len(indices), size):
        progress.update(start / len(indices))
        moduli, truth = read_pairs(sweep, indices[start : start + size], job.level, model.light)
        tally.add(_outputs(model, moduli), truth)
    two_points = two_point_test(model.light, lambda moduli: _outputs(model, moduli))
    two_points.pop(HIGH_BAND, None)
    trained_on = sum(fingerprint(sweep.pattern(index)) in model.seen for index in indices)
    notes = job.notes
    if len(indices) < _FEW_IMAGES:
        notes += (
            f"The scores rest on only {len(indices)} image(s), and vary much from image to image. "
            "For a figure to quote, score a sweep of other patterns with --split all.",
        )
    if trained_on:
        notes += (
            f"{trained_on} of these patterns were used in training, which flatters the model.",
        )
    return Evaluation(
        method=model.method,
        photons=model.photons,
        images=len(indices),
        trained_on=trained_on,
        simulated=sweep.simulated,
        rows={name: tally.scores(name, points.resolved_px) for name, points in two_points.items()},
        notes=notes,
        spectra=dict(tally.spectra),
        two_points=two_points,
        samples={name: torch.stack(images) for name, images in tally.samples.items()},
        phase_limits=model.light.phase_limits,
    )


def _outputs(model: PhaseModel, moduli: torch.Tensor) -> dict[str, torch.Tensor]:
    """In radians, but for DNN-H's, which is a filtered image."""
    outputs = model.comparisons(moduli)
    for name in outputs.keys() - {HIGH_BAND}:
        outputs[name] = outputs[name].clamp(*model.light.phase_limits)
    return outputs | {model.network.label: model.phases(moduli)}


class _Tally:
    def __init__(self, model: PhaseModel) -> None:
        cosine = CosineTransform(model.object_shape).to(model.device)
        self._peak_rad = model.card.setting.slm.phase_range_rad
        self._scores: dict[str, list[torch.Tensor]] = defaultdict(list)
        self.spectra: dict[str, MeanSpectrum] = defaultdict(lambda: MeanSpectrum(cosine))
        self.samples: dict[str, list[torch.Tensor]] = defaultdict(list)

    def add(self, outputs: dict[str, torch.Tensor], truth: torch.Tensor) -> None:
        for name, images in ({TRUTH: truth} | outputs).items():
            self.spectra[name].add(images)
            self.samples[name] += list(images[: _SAMPLES - len(self.samples[name])].cpu())
            if name not in (TRUTH, HIGH_BAND):
                scores = pcc(images, truth), psnr_db(images, truth, self._peak_rad)
                similarity = ssim(images, truth, self._peak_rad)
                self._scores[name].append(torch.stack([*(s.cpu() for s in scores), similarity]))

    def scores(self, name: str, two_point_px: int | None) -> Scores:
        deviations, means = torch.std_mean(torch.cat(self._scores[name], 1), 1, correction=0)
        (pcc_mean, psnr_mean, ssim_mean), spread = means.tolist(), deviations.tolist()
        kept = self.spectra[name].high_band_power() / (self.spectra[TRUTH].high_band_power() + 1e-9)
        return Scores(
            pcc_mean, spread[0], psnr_mean, spread[1], ssim_mean, spread[2], kept, two_point_px
        )
