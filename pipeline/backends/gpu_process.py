"""The child process that holds the GPU, so that no fault of the device can take the pipeline with it."""

import mmap
import os
import pickle
import signal
import socket
import subprocess
import sys
from concurrent.futures import Future
from threading import Thread

import numpy as np

from ...gpu import worker
from ...gpu.exchange import MESSAGE_BYTES, SHARED_BYTES, GpuError, Reply, Request

REAP_S = 2.0  # a process that is stuck in the driver may outlast even SIGKILL
LAST_WORDS_BYTES = 300
EXIT_STATUS_S = 0.005  # the socket closes a moment before the status is known


class GpuProcess:
    """The memory has no name, so nothing is left of it when both processes have gone, however they went."""

    def __init__(self, device: str = "cuda", graphs: bool = True, module: str = worker.__name__) -> None:
        if sys.platform != "linux":
            raise GpuError("the GPU backend needs Linux")
        started: Future[subprocess.Popen[bytes]] = Future()
        try:
            self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            self._output = os.fdopen(os.memfd_create("railsight-gpu-output"), "rb")
            with theirs, os.fdopen(os.memfd_create("railsight-gpu"), "r+b") as shared:
                shared.truncate(SHARED_BYTES)
                self.memory = np.frombuffer(mmap.mmap(shared.fileno(), SHARED_BYTES), np.uint8)
                passed = theirs.fileno(), shared.fileno()
                arguments = [module, *map(str, (os.getpid(), *passed)), device, "graphs" if graphs else "eager"]
                self._keeper = Thread(target=self._keep, args=(arguments, passed, started), name="gpu", daemon=True)
                self._keeper.start()
                self._process = started.result()
        except OSError as error:
            raise GpuError(f"its process could not be started: {error}") from error
        self.pid = self._process.pid

    def _keep(self, arguments: list[str], passed: tuple[int, int], started: "Future[subprocess.Popen[bytes]]") -> None:
        """Linux kills the child when the thread that started it ends, so that thread lives to reap it."""
        try:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=passed,
                start_new_session=True,  # Ctrl-C is for the parent
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(process)
        process.wait()

    def send(self, request: Request) -> None:
        try:
            self._channel.send(pickle.dumps(request), socket.MSG_NOSIGNAL)
        except OSError as error:
            raise GpuError(self._exit_reason()) from error

    def receive(self, timeout_s: float) -> Reply | None:
        try:
            self._channel.settimeout(max(timeout_s, 0.0))
            message = self._channel.recv(MESSAGE_BYTES)
        except (TimeoutError, BlockingIOError):
            return None
        except OSError:
            message = b""
        if not message:
            raise GpuError(self._exit_reason())
        return pickle.loads(message)

    def kill(self) -> None:
        """Without waiting."""
        if self._process.returncode is None:
            self._process.kill()

    def close(self) -> None:
        self.kill()
        self._keeper.join(REAP_S)
        self._channel.close()
        self._output.close()

    def _exit_reason(self) -> str:
        self._keeper.join(EXIT_STATUS_S)
        status, output = self._process.returncode, self._output.fileno()
        how = "" if status is None else f" ({signal.strsignal(-status) if status < 0 else f'status {status}'})"
        tail = os.pread(output, LAST_WORDS_BYTES, max(os.fstat(output).st_size - LAST_WORDS_BYTES, 0))
        last_words = tail.decode(errors="replace").strip().rpartition("\n")[2]
        return f"its process died{how}{': ' if last_words else ''}{last_words}"
