"""In place of a GPU: a guard against what capture forbids, and a recorder that replays as a graph does."""

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from railsight.gpu.backend import GpuBackend
from railsight.gpu.engine import Engine
from railsight.gpu.exchange import SHARED_BYTES
from railsight.gpu.launcher import Launcher

aten = torch.ops.aten


class CaptureError(RuntimeError):
    pass


class CaptureGuard(TorchDispatchMode):
    """`meta` shows reads and copies that bypass the dispatcher; `cpu` shows what depends on real values."""

    def __init__(self, device):
        super().__init__()
        self.device = device

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        faults = {
            "reads a value on the host": torch.Tag.data_dependent_output in func.tags,
            "has a shape that depends on data": torch.Tag.dynamic_output_shape in func.tags,
            "indexes by a mask": func is aten.index_put_.default and any(t.dtype == torch.bool for t in tensors[1:]),
            "makes a tensor on the host": func is aten.lift_fresh.default,
            "leaves the device": any(t.device != self.device for t in tensors)
            or kwargs.get("device") not in (None, self.device),
            "rounds otherwise on CUDA": "alpha" in kwargs
            or (func.overloadpacket is aten.div and not isinstance(args[1], torch.Tensor))
            or (func.overloadpacket is aten.sqrt and args[0].dtype == torch.float32),
        }
        for fault, found in faults.items():
            if found:
                raise CaptureError(f"{func} {fault}")
        return func(*args, **kwargs)


class Recorder(TorchDispatchMode):
    """Replays operations into the tensors that they first wrote, with the arguments that they first had."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if not func.is_view:
            self.operations.append((func, args, kwargs or {}, tree_leaves(result)))
        return result

    def replay(self):
        for func, args, kwargs, recorded in self.operations:
            for target, fresh in zip(recorded, tree_leaves(func(*args, **kwargs)), strict=True):
                if fresh is not target:
                    target.copy_(fresh)


def record(body):
    with Recorder() as recorder, CaptureGuard(torch.device("cpu")):
        body()
    return recorder.replay


class LocalLink:
    """An engine in this process."""

    def __init__(self, capture, kernels=None):
        torch.set_num_threads(1)
        self.memory = np.zeros(SHARED_BYTES, np.uint8)
        self.requests = []
        self.engine = Engine(self.memory, torch.device("cpu"), capture, kernels)
        self._reply = self.engine.status

    def send(self, request):
        self.requests.append(request)
        self._reply = self.engine.run(request)

    def receive(self, timeout_s):
        return self._reply

    def close(self):
        pass

    kill = close


def local_backend(capture=None):
    return GpuBackend(LocalLink(capture))


def fused_link(driver):
    """With the fused kernels on the host, through a stand-in for the CUDA driver."""
    return LocalLink(lambda body: body, lambda: Launcher(b"", driver))
