"""A sweep as a torch `Dataset`, for training networks of your own."""

from pathlib import Path

import torch
from torch.utils.data import Dataset

from ..storage.sweep import SweepRun
from .learned.setting import Setting


class SweepDataset(Dataset[tuple[torch.Tensor, torch.Tensor]]):
    """Each item is a frame in photons and the displayed phase in radians, float32 and (y, x).

    Frames are read on demand, also by a `DataLoader`'s workers. `photons` picks the level, by
    default the first; `split` is train, validation, test or all. `indices` are the patterns'.
    """

    def __init__(self, run: str | Path, photons: float | None = None, split: str = "train") -> None:
        self.sweep = SweepRun(run)
        self._level = self.sweep.level(photons)
        self.indices = self.sweep.indices(self._level, split)
        setting = Setting.of_sweep(self.sweep, self._level)
        self.calibration, self._camera = setting.calibration, setting.camera
        self._phase_of_grey = torch.tensor(setting.slm.phase_rad)

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, item: int) -> tuple[torch.Tensor, torch.Tensor]:
        index = self.indices[item]
        photons = self._camera.photons(self.sweep.frame(index, self._level))
        greys = torch.tensor(self.sweep.pattern(index), dtype=torch.long)
        return torch.from_numpy(photons), self._phase_of_grey[greys]
