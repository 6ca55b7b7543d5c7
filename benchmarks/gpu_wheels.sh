#!/bin/sh
# Gather into .whl what gpu_offline.sh needs on an x86-64 machine without a network.
# That machine must have torch, numba, numpy, scipy, msgpack, typer, rich, pytest and hypothesis.
# Usage: benchmarks/gpu_wheels.sh [its Python version, 3.12 by default]
set -eu
cd "$(dirname "$0")/.."

rm -rf .whl
python3 -m pip download -q --dest .whl --only-binary :all: --python-version "${1:-3.12}" \
    --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 \
    lz4 mcap pydantic ruamel.yaml structlog tomli-w zstandard
python3 -m pip download -q --dest .whl --no-deps plyfile rosbags
du -sh .whl
