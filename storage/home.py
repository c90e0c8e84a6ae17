"""Where this user's calibrations, settings and bench locks are kept."""

import os
from pathlib import Path

import platformdirs


def user_folder(*parts: str) -> Path:
    """A folder, made if need be, under `PHASESCOPE_HOME` or the system's place for user data."""
    home = os.environ.get("PHASESCOPE_HOME") or platformdirs.user_data_dir("phasescope", False)
    folder = Path(home, *parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
