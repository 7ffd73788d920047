#!/usr/bin/env bash
# One shard for each task of an array that counts from 1. The arguments are those of `cotempo dcaf`.
#SBATCH --job-name=dcaf-shard
#SBATCH --array=1-8
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=16
#SBATCH --mem=16G
#SBATCH --time=1:00:00
#SBATCH --requeue

exec cotempo dcaf --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_MAX" "$@"
