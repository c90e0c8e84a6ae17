"""The output's name for each input and position."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ...optics import InputError
from ...storage import Input, result_ending

PLACEHOLDER = "{name}"


def checked_pattern(given: str | Path) -> Path:
    output = Path(given)
    if output.parts[:1] == ("~",):  # a shell leaves it alone inside quotes
        output = output.expanduser()
    if result_ending(output) is None and output.suffix[1:].isalpha() and not output.is_dir():
        raise InputError(
            f"The output {output.name} must end in .ome.zarr, .tif or .npy, or name a folder."
        )
    return output


def output_path(output: Path, name: str, alone: bool) -> Path:
    """`alone` says that the whole job makes this one result."""
    ending = result_ending(output)
    if PLACEHOLDER in str(output):
        named = Path(str(output).replace(PLACEHOLDER, name))
        return named if ending else named / f"{name}.ome.zarr"
    if ending is None:
        return output / f"{name}.ome.zarr"
    return output if alone else output.with_name(f"{output.name[: -len(ending)]}-{name}{ending}")


def input_path(given: Input) -> Path:
    return given if isinstance(given, Path) else given[0].parent


def input_names(inputs: Sequence[Input]) -> list[str]:
    """Names without endings. Namesakes get as many of their folders as tell them apart."""
    paths = [input_path(given).resolve() for given in inputs]
    names = [re.sub(r"(?i)(\.ome)?\.(zarr|tiff?|[a-z]{3})$", "", path.name) for path in paths]
    twins = Counter((path.parent, name.lower()) for path, name in zip(paths, names, strict=True))
    names = [
        path.name.replace(".", "-") if twins[path.parent, name.lower()] > 1 else name
        for path, name in zip(paths, names, strict=True)
    ]
    for depth in range(max(len(path.parents) for path in paths)):
        taken = Counter(name.lower() for name in names)
        for i, path in enumerate(paths):
            if taken[names[i].lower()] > 1 and depth < len(path.parents):
                names[i] = f"{path.parents[depth].name}-{names[i]}"
    return names
