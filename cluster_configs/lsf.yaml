# Workers as LSF jobs, with the scheduler and the search in the calling process:
#   parsubset search data.csv --target y --cluster cluster_configs/lsf.yaml --checkpoint run.ckpt
kind: lsf
jobs: 4                 # a job that ends is replaced
# max_jobs: 16          # add jobs while there is work for them
# shared_temp_directory: /scratch/me    # where every node can read the keys; by default, home

# The rest goes to dask_jobqueue.LSFCluster.
cores: 8                # for each job
memory: 4GB
walltime: "01:00"       # hours and minutes
# queue: normal
# project: my-project
# interface: ib0
# log_directory: logs
# job_script_prologue: [module load python]
