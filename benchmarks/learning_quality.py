"""The unrolled network against LS-DNN, trained for equal time and scored on unseen photographs.

One sweep trains both; another, of 100 other photographs, scores them. With the defaults it takes
about 18 minutes. PHASESCOPE_TEST_DATA/photos, or --photos, is a folder of several hundred images.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HELD_OUT = 100
# What --controls adds: the paper's other powers of the filter, and its larger DNN-L.
CONTROLS = {
    "q = 0.1": ["--method", "ls-dnn", "--q", "0.1"],
    "q = 0.3": ["--method", "ls-dnn", "--q", "0.3"],
    "q = 1": ["--method", "ls-dnn", "--q", "1"],
    "3 times the capacity": ["--method", "dnn-l", "--capacity", "3"],
    "end to end": ["--method", "ls-dnn", "--end-to-end"],
}


def phasescope(*args):
    command = [sys.executable, "-m", "phasescope.cli", *map(str, args), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def divide_photos(photos, work):
    """Every few files one is held out, since neighbours in a folder are often alike."""
    files = sorted(path for path in photos.iterdir() if path.is_file())
    held_out = files[:: max(2, len(files) // HELD_OUT)][:HELD_OUT]
    for name in ("training", "unseen"):
        (work / name).mkdir()
    for path in files:
        shutil.copy(path, work / ("unseen" if path in held_out else "training"))


def spoil_calibration(run):
    """Twice the errors that calibration is allowed: 0.5 object pixel, 2% of defocus, 0.1 rad."""
    header = json.loads((run / "zarr.json").read_text(encoding="utf-8"))
    calibration = header["attributes"]["phasescope"]["calibration"]
    geometry, slm = calibration["geometry"], calibration["slm"]
    shift_px = 0.5 * geometry["pitch_um"][0] / geometry["camera_pixel_um"] / math.sqrt(2)
    geometry["centre_px"] = [centre + shift_px for centre in geometry["centre_px"]]
    geometry["defocus_um"] *= 1.02
    curve = enumerate(slm["phase_rad"])
    slm["phase_rad"] = [phase + 0.1 * math.sin(2 * math.pi * grey / 255) for grey, phase in curve]
    (run / "zarr.json").write_text(json.dumps(header), encoding="utf-8")


def table_row(name, row):
    return (
        f"| {name} | {row['pcc']:.3f} ± {row['pcc_std']:.3f} "
        f"| {row['psnr_db']:.2f} ± {row['psnr_db_std']:.2f} "
        f"| {row['ssim']:.3f} ± {row['ssim_std']:.3f} "
        f"| {row['high_band_kept']:.0%} | {row['two_point_px'] or 'none'} |"
    )


def compare(options, work):
    divide_photos(options.photos, work)
    runs = {name: work / f"{name}.ome.zarr" for name in ("training", "unseen")}
    for name, run in runs.items():
        light = ["--bench", options.bench, "--photons", options.photons]
        phasescope("sweep", run, "--patterns", work / name, *light)
        if options.wrong_calibration:
            spoil_calibration(run)
    budget = ["--epochs", options.epochs] if options.epochs else ["--minutes", options.minutes]
    trainings = {method: ["--method", method] for method in ("ls-dnn", "unrolled")}
    reports = {}
    for name, settings in (trainings | (CONTROLS if options.controls else {})).items():
        model = work / f"{len(reports)}.safetensors"
        summary = phasescope("train", runs["training"], "-o", model, *settings, *budget)
        scores = phasescope("evaluate", model, runs["unseen"], "--split", "all", "--no-figures")
        assert scores["trained_on"] == 0
        reports[name] = summary | scores
    return reports


def show(reports):
    ls_dnn, unrolled = reports.pop("ls-dnn"), reports.pop("unrolled")
    print("| | PCC | PSNR, dB | SSIM | High band kept | Two points, px |\n" + "|---" * 6 + "|")
    for name, row in (ls_dnn["rows"] | {"Unrolled": unrolled} | reports).items():
        print(table_row(name, row))
    lead_db = unrolled["psnr_db"] - ls_dnn["psnr_db"]
    print(f"\nUnrolled leads by {lead_db:.2f} dB on {unrolled['images']} unseen photographs.")
    for report in (ls_dnn, unrolled):
        print(
            f"{report['method']}: {report['steps']} steps in {report['seconds'] / 60:.1f} minutes, "
            f"{report['reading_s'] / report['seconds']:.1%} of them waiting for data."
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    data = Path(os.environ.get("PHASESCOPE_TEST_DATA", "."))
    parser.add_argument("--photos", type=Path, default=data / "photos")
    parser.add_argument("--bench", default="sim-slm-small")
    parser.add_argument("--photons", default="1")
    parser.add_argument("--minutes", default="8")
    parser.add_argument("--epochs", help="Equal pairs in place of equal time.")
    parser.add_argument("--controls", action="store_true")
    parser.add_argument(
        "--wrong-calibration",
        action="store_true",
        help=spoil_calibration.__doc__.replace("%", "%%"),
    )
    options = parser.parse_args()
    if not options.photos.is_dir():
        parser.error("set PHASESCOPE_TEST_DATA, or give --photos")
    with tempfile.TemporaryDirectory() as work:
        os.environ["PHASESCOPE_HOME"] = work
        show(compare(options, Path(work)))


if __name__ == "__main__":
    main()
