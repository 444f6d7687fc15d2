#!/usr/bin/env bash
# From the repository's root, on a file system that all nodes share:
#   sbatch --nodes 4 scripts/train.slurm --config qwen3-8b
# Arguments go to train/grpo.py. A job that is requeued or submitted again continues from its last checkpoint.
#SBATCH --job-name=lost-update
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

nodes=$(scontrol show hostnames "$SLURM_JOB_NODELIST")

# The inner shell runs on each node, where SLURM_NODEID is that node's own.
srun --kill-on-bad-exit=1 bash -c 'exec "$0" launch --machine_rank "$SLURM_NODEID" "$@"' "${VENV:-.venv}/bin/accelerate" \
  --config_file "${LAUNCHER:-configs/accelerate/multi-gpu.yaml}" \
  --num_machines "$SLURM_JOB_NUM_NODES" \
  --num_processes "$((SLURM_JOB_NUM_NODES * SLURM_GPUS_ON_NODE))" \
  --main_process_ip "${nodes%%$'\n'*}" \
  --main_process_port "${MASTER_PORT:-29500}" \
  train/grpo.py "$@"
