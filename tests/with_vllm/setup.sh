#!/usr/bin/env bash
# Makes the environment for `make test-vllm`: a CPU build of vLLM, on top of the packages in .venv.
set -euo pipefail
here=$(dirname "$0")
venv=$1

site_packages() { "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }

.venv/bin/python -m venv --clear "$venv"
"$venv/bin/pip" install --quiet --no-compile --no-deps --requirement "$here/engine.txt"
"$venv/bin/pip" install --quiet --no-compile --no-deps --requirement "$here/dependencies.txt"
site=$(site_packages "$venv")
echo "import site; site.addsitedir('$(site_packages .venv)')" >"$site/main-venv.pth"

# The `vllm` command and TRL look the version up under the official name.
mkdir "$site/vllm-0.32.0+cpu.dist-info"
printf 'Metadata-Version: 2.1\nName: vllm\nVersion: 0.32.0+cpu\n' >"$site/vllm-0.32.0+cpu.dist-info/METADATA"

# vLLM's Qwen3.5 imports torchvision. Its compiled operators need a CUDA torch, and text needs none of them.
: >"$site/torchvision/_meta_registrations.py"
