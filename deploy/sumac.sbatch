#!/bin/bash
# Runs sumac on a Slurm allocation. The arguments are sumac's own:
#   sbatch --nodes=8 --cpus-per-task=16 deploy/sumac.sbatch group '/shared/logs/*.gz' --by status -o result.csv
# Nodes connect to one another on free ports, and spill to $TMPDIR, which should be a local disk.
#SBATCH --job-name=sumac
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
#SBATCH --time=01:00:00

exec sumac "$@" --launch slurm
