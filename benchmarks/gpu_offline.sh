#!/bin/sh
# The GPU tests, `verify` and the GPU benchmark, from a bare checkout and the wheels of gpu_wheels.sh.
# Nothing is installed, and every part runs even if one before it fails.
# Usage: benchmarks/gpu_offline.sh [cuda, or cpu for a rehearsal]
set -eu
cd "$(dirname "$0")/.."
device=${1:-cuda}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

python3 -m pip install -q --no-index --no-deps --no-compile --target "$work/site" .whl/*.whl
ln -s "$PWD" "$work/site/railsight"
export PYTHONPATH="$work/site" PYTHONUNBUFFERED=1 NUMBA_CACHE_DIR="$work/kernels"
python3 -c "import torch; print('torch', torch.__version__, torch.cuda.get_device_name() if '$device' == 'cuda' else 'cpu')"

failed=0
part() {
    echo "== $(($(date +%s) - started)) s: $*"
    python3 -m "$@" || failed=1
}
started=$(date +%s)
part railsight.service simulate tube_person --duration 2 --out "$work/drive.mcap"
part railsight.service verify "$work/drive.mcap" --device "$device"
part pytest -q -p no:cacheprovider -o addopts=--import-mode=importlib tests/gpu/test_equality.py tests/gpu/test_cuda.py
part benchmarks.gpu --device "$device" --frames 60
echo "== $(($(date +%s) - started)) s: done"
exit $failed
