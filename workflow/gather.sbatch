#!/usr/bin/env bash
# Runs any trials that the shards left, and writes the results. Give it the shards' arguments.
#SBATCH --job-name=dcaf-gather
#SBATCH --cpus-per-task=4
#SBATCH --mem=16G
#SBATCH --time=1:00:00

exec cotempo dcaf "$@"
