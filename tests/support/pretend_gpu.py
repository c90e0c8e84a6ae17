"""A second device for machines with no GPU. It computes on the CPU, and refuses what CUDA would:
mixing its tensors with the CPU's, and handing them to NumPy."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

DEVICE = torch.device("meta")
_MAY_MIX = {"copy_", "__getitem__", "__setitem__", "to"}


def is_there(value):
    return getattr(value, "on_pretend_gpu", False)


class PretendGpu(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, kwargs or {}
        if func == torch.Tensor.device.__get__:
            return DEVICE if is_there(args[0]) else func(*args)
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        there = any(map(is_there, tensors))
        if there and name in ("numpy", "__array__"):
            raise TypeError("can't convert a GPU tensor to numpy")
        mixed = there and any(tensor.ndim and not is_there(tensor) for tensor in tensors)
        if mixed and not (name == "copy_" or (name in _MAY_MIX and is_there(args[0]))):
            raise RuntimeError(f"{name} got tensors on two devices")

        named = [leaf for leaf in leaves if isinstance(leaf, torch.device)]
        args, kwargs = tree_map(
            lambda v: "cpu" if isinstance(v, torch.device) else v, (args, kwargs)
        )
        result = func(*args, **kwargs)
        ends_there = named[0] == DEVICE if named else there and name != "cpu"
        if name in ("to", "cpu", "as_tensor") and result is args[0] and ends_there != there:
            result = result.clone()
        if name != "copy_":
            for leaf in tree_leaves(result):
                if isinstance(leaf, torch.Tensor):
                    leaf.on_pretend_gpu = ends_there
        return result
