#!/usr/bin/env bash
# Runs the driver itself as a SLURM job, and carries on after the job's wall time until the run
# is finished. With the environment that holds taxosim active, give it any taxosim command:
#
#     sbatch driver.sbatch run study3 --cluster slurm.toml     # workers in jobs of their own
#     sbatch --cpus-per-task=32 --mem=32G driver.sbatch run study3     # workers in this job
#
# Options before the script's name, such as --partition or --time, override those below.
# `scancel` stops it for good, and what was finished is kept.

#SBATCH --job-name=taxosim-driver
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=12:00:00
#SBATCH --output=taxosim-%j.log
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@120

out_of_time=no

# In the background, because bash runs no trap while it waits for a foreground command.
taxosim "$@" &
driver=$!
trap 'out_of_time=yes; kill -TERM "$driver"' USR1
trap 'out_of_time=no; kill -TERM "$driver"' TERM

# A trap ends `wait` early, so wait until the driver has really gone, then ask for its code.
while kill -0 "$driver" 2>/dev/null; do wait "$driver"; done
wait "$driver"
code=$?

# 3 is "stopped early and resumable"; 143 is a driver that was stopped while still starting.
# A full disk gives 3 as well, and another round would not help, so only the wall time requeues.
if [[ $out_of_time == yes && ($code == 3 || $code == 143) ]]; then
    echo "Out of wall time: job $SLURM_JOB_ID goes back to the queue and will carry on." >&2
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$code"
