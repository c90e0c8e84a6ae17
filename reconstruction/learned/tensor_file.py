"""Models and checkpoints on disk: safetensors, with a JSON description and a checksum inside."""

import json
import zlib
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from ...optics import InputError
from ...storage import atomic_output, refuse_newer_format
from ...storage.errors import reading, writing

FORMAT_VERSION = 1
LARGEST_FILE_BYTES = 2**31
Tensors = dict[str, torch.Tensor]


def write_tensors(
    path: Path, content: str, description: dict[str, Any], tensors: Tensors, overwrite: bool
) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps(description, separators=(",", ":"))
    metadata = {
        "phasescope": content,
        "format_version": str(FORMAT_VERSION),
        "description": text,
        "crc32": _checksum(text, tensors),
    }
    with atomic_output(path, overwrite) as draft, writing(path):
        draft.write_bytes(safetensors.torch.save(tensors, metadata))


def read_tensors(path: Path, content: str) -> tuple[dict[str, Any], Tensors]:
    foreign = InputError(f"{path} is not a phasescope {content}. Use a file that `train` wrote.")
    if path.is_dir() or path.stat().st_size > LARGEST_FILE_BYTES:
        raise foreign
    with reading(path), safetensors.safe_open(path, "pt") as file:
        metadata = file.metadata() or {}
        if metadata.get("phasescope") != content:
            raise foreign
        refuse_newer_format(path, int(metadata["format_version"]), FORMAT_VERSION)
        # Copies, so that no memory map keeps Windows from replacing the file.
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if _checksum(metadata["description"], tensors) != metadata["crc32"]:
            raise InputError(f"{path} is damaged: it does not match its checksum. Copy it again.")
        return json.loads(metadata["description"]), tensors


def with_prefix(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def under_prefix(prefix: str, tensors: Tensors) -> Tensors:
    start = f"{prefix}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}


def _checksum(text: str, tensors: Tensors) -> str:
    checksum = zlib.crc32(text.encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(name.encode() + tensors[name].numpy().tobytes(), checksum)
    return str(checksum)
