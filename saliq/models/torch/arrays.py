"""The few functions of numpy that compose a batch, for tensors on any of PyTorch's devices."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray

from saliq.perturbations.spaces import Array


class DeviceArray(torch.Tensor):
    """A tensor with numpy's `astype`. Every operation on one gives another."""

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Array:
        return self.to(torch_type(dtype), copy=copy)


@dataclass(frozen=True)
class DeviceArrays:
    """This stands in for the module `numpy` as a `Space`'s `xp`."""

    device: torch.device

    multiply = staticmethod(torch.multiply)
    subtract = staticmethod(torch.subtract)
    clip = staticmethod(torch.clip)
    rint = staticmethod(torch.round)

    def asarray(self, array: NDArray[Any]) -> Array:
        return torch.tensor(array, device=self.device).as_subclass(DeviceArray)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        tensor = torch.empty(shape, dtype=torch_type(dtype), device=self.device)
        return tensor.as_subclass(DeviceArray)

    def take(self, array: Array, indices: Array, axis: int) -> Array:
        return array.index_select(axis, indices.flatten().long()).unflatten(axis, indices.shape)


def array_module(device: torch.device) -> Any:
    """Return what composes batches for the device. In main memory that is numpy itself."""
    return np if device.type == "cpu" else DeviceArrays(device)


def as_tensor(batch: Array) -> torch.Tensor:
    """Return a composed batch as a plain tensor, where it lies and without a copy."""
    if isinstance(batch, np.ndarray):
        return torch.from_numpy(batch)
    return batch.as_subclass(torch.Tensor)


def torch_type(dtype: DTypeLike) -> torch.dtype:
    return getattr(torch, np.dtype(dtype).name)
