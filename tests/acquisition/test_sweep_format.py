import shutil
from pathlib import Path

from phasescope.acquisition.sweep import write_report
from phasescope.storage import SweepRun

STORED = Path(__file__).parents[1] / "fixtures" / "sweep-v1.ome.zarr"


def test_an_unfinished_sweep_of_format_1_still_opens_and_reports(tmp_path):
    sweep = SweepRun(shutil.copytree(STORED, tmp_path / "old.ome.zarr"))
    assert (sweep.indices(), sweep.count, sweep.complete) == ([0, 1], 3, False)
    assert sweep.indices(split="test") == []
    assert sweep.pattern(1).tolist() == [[13, 22], [33, 22]]
    assert (sweep.frame(1).sum(), sweep.dark().sum()) == (8584, 8087)
    assert (sweep.pair(1).photons, sweep.pair(1).shift_px) == (1.010551, (0.024, 0.007))
    assert "2 of 3 pairs are safe" in write_report(sweep.path).read_text(encoding="utf-8")
