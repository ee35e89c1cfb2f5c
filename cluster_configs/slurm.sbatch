#!/usr/bin/env bash
# One search inside one Slurm allocation. Just before the wall-time limit it saves its checkpoint
# and requeues itself, until the search is finished. With parsubset's environment active:
#   sbatch cluster_configs/slurm.sbatch data.csv --target y --output result.json
# The arguments are those of `parsubset search`. Variables:
#   CHECKPOINT  the checkpoint file (parsubset-JOB.ckpt)
#   SHARED      a folder that every node sees, for the throw-away keys (home)
#   INTERFACE   the network to use, such as ib0
#SBATCH --job-name=parsubset
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=512M
#SBATCH --time=01:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

search='' out_of_time=''
trap 'out_of_time=yes; [ -z "$search" ] || kill -TERM "$search"' USR1
trap '[ -n "$search" ] && kill -TERM "$search" || exit 143' TERM

DASK_CONFIG=$(python -m parsubset.parallel.keys "${SHARED:-$HOME}")
export DASK_CONFIG DASK_LOGGING__DISTRIBUTED=warning OMP_NUM_THREADS=1
private=$(dirname "$DASK_CONFIG")
finish() {
  set +e
  trap '' TERM USR1
  rm -rf "$private"
  # This reaches only the workers, which then close more quietly than srun would end them.
  scancel --signal=TERM "$SLURM_JOB_ID" && timeout 10 tail --pid="${workers:-}" -f /dev/null
  kill $(jobs -p)
  wait
} 2>/dev/null
trap finish EXIT
dask=(--scheduler-file "$private/scheduler.json" --protocol tls ${INTERFACE:+--interface "$INTERFACE"}
  --no-dashboard --dashboard-address 127.0.0.1:0)

dask scheduler "${dask[@]}" --port 0 &
scheduler=$!
until [ -s "$private/scheduler.json" ]; do
  kill -0 "$scheduler"
  sleep 0.5
done
cores=${SLURM_CPUS_PER_TASK:-1}
srun --quiet --cpus-per-task="$cores" --kill-on-bad-exit=0 --export=ALL \
  dask worker "${dask[@]}" --no-nanny --nthreads "$cores" --memory-limit 0 --death-timeout 120 &
workers=$!

status=130
if [ -z "$out_of_time" ]; then
  parsubset search --scheduler-file "$private/scheduler.json" \
    --checkpoint "${CHECKPOINT:-parsubset-$SLURM_JOB_ID.ckpt}" "$@" &
  search=$!
  # A trapped signal ends `wait` early.
  while kill -0 "$search" 2>/dev/null; do wait "$search" || true; done
  status=0
  wait "$search" || status=$?
  search=''
fi
if [ -n "$out_of_time" ] && [ "$status" -ge 128 ]; then
  echo "The wall time is up; requeueing to resume from the checkpoint." >&2
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
