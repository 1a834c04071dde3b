# A sweep as one Slurm job array. Needs the cluster extra; see docs/cluster.md.
defaults:
  - submitit_slurm

# The launcher's own limit of an hour is too short for the larger networks.
timeout_min: 1440
cpus_per_task: 2
mem_gb: 8
array_parallelism: 32
