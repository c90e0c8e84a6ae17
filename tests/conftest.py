import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from phasescope.cli.app import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

if os.environ.get("PYTEST_XDIST_WORKER"):
    # The workers already fill the cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def _private_user_folder(tmp_path_factory):
    """Calibrations, settings and bench locks stay out of the user's own data folder."""
    os.environ["PHASESCOPE_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def outside_data():
    folder = os.environ.get("PHASESCOPE_TEST_DATA")
    if not folder:
        pytest.skip("PHASESCOPE_TEST_DATA does not name the folder of real measurements")
    return Path(folder)


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def cli(capsys):
    """Runs `phasescope ...` in this process."""

    def run(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        return Finished(int(stop.value.code or 0), *capsys.readouterr())

    return run


def pytest_runtest_setup(item):
    """Window tests skip where there is no screen, except in CI, where that is a failure."""
    if item.get_closest_marker("gui") and sys.platform == "linux" and not os.environ.get("DISPLAY"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no screen: run under xvfb-run")
