"""The release that wrote a file."""

from functools import cache
from importlib.metadata import PackageNotFoundError, version


@cache
def software_version() -> str:
    try:
        return f"phasescope {version('phasescope')}"
    except PackageNotFoundError:  # run from a checkout that is not installed
        return "phasescope"
