"""The GPU's own process: `python -m railsight.gpu.worker PARENT_PID SOCKET_FD MEMORY_FD DEVICE graphs|eager`.

After a CUDA error the context may be dead, and even freeing a tensor may abort or hang. So this process reports the
error and ends at once, without cleaning up.
"""

import ctypes
import gc
import mmap
import os
import pickle
import signal
import socket
import sys

import numpy as np

from .exchange import MESSAGE_BYTES, SHARED_BYTES, GpuError, Reply, first_line

PR_SET_PDEATHSIG = 1


def main() -> None:
    parent, socket_fd, memory_fd, device, launches = sys.argv[1:6]
    _die_with(int(parent))
    channel = socket.socket(fileno=int(socket_fd))
    try:
        import torch

        from .engine import Engine

        torch.set_num_threads(1)
        memory = np.frombuffer(mmap.mmap(int(memory_fd), SHARED_BYTES), np.uint8)
        engine = Engine.open(memory, device, graphs=launches == "graphs")
        gc.freeze()  # a collection that walked torch's modules would miss the deadline
        channel.send(pickle.dumps(engine.status))
        while message := channel.recv(MESSAGE_BYTES):
            channel.send(pickle.dumps(engine.run(pickle.loads(message))))
    except Exception as error:
        kind = "" if isinstance(error, GpuError) else f"{type(error).__name__}: "
        channel.send(pickle.dumps(Reply(error=kind + first_line(error))))
    finally:
        os._exit(0)


def _die_with(parent: int) -> None:
    """The closing socket ends an idle worker. This ends a hung or stopped one too."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
    if os.getppid() != parent:
        os._exit(0)


if __name__ == "__main__":
    main()
