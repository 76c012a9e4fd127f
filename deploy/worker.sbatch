#!/bin/sh
#SBATCH --job-name=farm-worker
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=08:00:00
#SBATCH --signal=B:TERM@60

# A worker that gives its node back when the farm has no more work for it.
# Usage: sbatch [--array=1-8] worker.sbatch [OPTIONS OF `farm worker`]
# sbatch passes on this shell's environment, which must have FARM_BROKER, and `farm` on its PATH.
# Most of a sweep is compiling, so cores matter as much as the GPU.
set -eu
: "${FARM_BROKER:?export the URL of the broker before sbatch}"

# With exec, the warning of the time limit reaches the worker, which hands its jobs back.
exec farm worker --device "${FARM_WORKER_DEVICE:-type=GPU}" --idle-exit 10m "$@"
