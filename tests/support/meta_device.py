"""torch's `meta` device as a stand-in for a GPU: it has shapes and no data, so any model fits."""

import weakref

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.weak import WeakIdKeyDictionary

META, aten = torch.device("meta"), torch.ops.aten
TAKE_CPU_INDICES = (aten.index.Tensor, aten.index_put_.default, aten.index_put.default, aten._index_put_impl_.default)


class LikeAGpu(TorchDispatchMode):
    """Refuses an operator whose tensors are on two devices, as CUDA does and `meta` does not, and counts the memory.

    What was copied from the CPU keeps its values, and so does what follows from such tensors alone. Anything else reads
    back as ones.
    """

    def __init__(self):
        super().__init__()
        self.held = self.peak = 0
        self.operators = set()
        self._values = WeakIdKeyDictionary()
        self._storages = WeakIdKeyDictionary()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        self.operators.add(operator.__name__)
        if operator is aten._to_copy.default and kwargs.get("device", args[0].device) != args[0].device:
            return self._moved(args[0], kwargs)
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        placed = [args[0], *args[2:3]] if operator in TAKE_CPU_INDICES and args[0].is_meta else tensors
        if operator is not aten.copy_.default and len({t.device for t in placed if t.is_meta or t.dim()}) > 1:
            raise RuntimeError(f"{operator} got tensors on two devices")
        there = [each for each in tensors if each.is_meta]
        for tensor in there:  # weights were there before, and their views take no more
            self._storages.setdefault(tensor.untyped_storage())
        if there and all(each in self._values for each in there) and "device" not in kwargs:
            args_here, kwargs_here = tree_map_only(torch.Tensor, lambda t: self._values.get(t, t), (args, kwargs))
            result = operator(*args_here, **kwargs_here)
            in_place = operator.__name__.split(".")[0].endswith("_")
            return args[0] if in_place else tree_map_only(torch.Tensor, self._with_values, result)
        if there and operator is aten._local_scalar_dense.default:
            return operator(torch.ones((), dtype=args[0].dtype))
        return tree_map_only(torch.Tensor, self._counted, operator(*args, **kwargs))

    def _moved(self, tensor, kwargs):
        dtype = kwargs.get("dtype", tensor.dtype)
        if not tensor.is_meta:
            return self._with_values(tensor.to(dtype))
        return self._values.get(tensor, torch.ones(tensor.shape)).to(dtype, copy=True)

    def _with_values(self, values):
        tensor = torch.empty_strided(values.shape, values.stride(), dtype=values.dtype, device=META)
        self._values[tensor] = values
        return tensor

    def _counted(self, tensor):
        storage = tensor.untyped_storage()
        if tensor.is_meta and storage not in self._storages:
            self._storages[storage] = weakref.finalize(storage, self._add, -storage.nbytes())
            self._add(storage.nbytes())
        return tensor

    def _add(self, size):
        self.held += size
        self.peak = max(self.peak, self.held)
