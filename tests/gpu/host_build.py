"""The fused kernels, built for the host. As a program it runs pickled cases, for the sanitizers."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from railsight.gpu.launcher import Launcher
from railsight.gpu.recipes import INPUT, kernel_source


def build(folder, *flags, source=None):
    if not shutil.which("g++"):
        pytest.skip("there is no g++")
    (folder / "source.cu").write_text(source or kernel_source())
    driver, exact = Path(__file__).with_name("host_driver.cpp"), ["-std=c++20", "-ffp-contract=off", "-O1", "-g"]
    command = ["g++", *exact, "-shared", "-fPIC", f'-DSOURCE="{folder}/source.cu"', *flags, driver]
    subprocess.run([*command, "-o", folder / "driver.so"], check=True)
    return str(folder / "driver.so")


if __name__ == "__main__":
    launcher = Launcher(b"", sys.argv[1])
    for recipe, upload in pickle.loads(sys.stdin.buffer.read()):
        buffers = {name: values.copy() for name, values in recipe.buffers.items()}  # each on the heap, to the byte
        buffers[INPUT][: len(upload)] = upload
        for launch in recipe.launches:
            launcher.bind(launch, {name: values.ctypes.data for name, values in buffers.items()})(0)
