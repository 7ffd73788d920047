# Add your site's slurm_account and slurm_partition to the resources, if it needs them.
executor: slurm
jobs: 64
retries: 2
rerun-incomplete: true
latency-wait: 60
default-resources:
  mem_mb: 16000
  runtime: 60 # minutes; a shard that runs out of time goes on when it is retried
set-resources:
  shard:
    gres: "gpu:1"
