#!/usr/bin/env bash
# Redis and the learner on the first node, and a worker on each of the others. This file has not been run.
# Submit it from a folder that all nodes share, with sparring and redis-server on the PATH: sbatch deploy/train.slurm
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=08:00:00
#SBATCH --signal=B:TERM@180
set -euo pipefail

run=runs/main
host=$(hostname)
url=redis://$host:6379/0
SPARRING_REDIS_PASSWORD=$(openssl rand -hex 24)
export SPARRING_REDIS_PASSWORD

# The password goes in on standard input, where other users' `ps` cannot see it.
redis-server - <<<"save \"\"
requirepass $SPARRING_REDIS_PASSWORD" &
until REDISCLI_AUTH=$SPARRING_REDIS_PASSWORD redis-cli ping >/dev/null 2>&1; do sleep 1; done

workers=$((SLURM_JOB_NUM_NODES - 1))
srun --nodes="$workers" --ntasks="$workers" --exclude="$SLURMD_NODENAME" --cpu-bind=none sparring worker "$url" &

# `exec` lets the signal reach the learner, which saves. Slurm ends Redis and the workers with the job.
if [ -e "$run/config.toml" ]; then
    exec sparring resume "$run" --redis "$url"
fi
exec sparring train rocket --run "$run" --redis "$url" --set ppo.batch_steps=100000 --set ppo.minibatches=16
