# Workers as PBS jobs, with the scheduler and the search in the calling process:
#   parsubset search data.csv --target y --cluster cluster_configs/pbs.yaml --checkpoint run.ckpt
kind: pbs
jobs: 4                 # a job that ends is replaced
# max_jobs: 16          # add jobs while there is work for them
# shared_temp_directory: /scratch/me    # where every node can read the keys; by default, home

# The rest goes to dask_jobqueue.PBSCluster.
cores: 8                # for each job
memory: 4GB
walltime: "01:00:00"
# resource_spec: nodes=1:ppn=8,mem=4gb  # for Torque; the default suits PBS Pro
# queue: workq
# account: my-project
# interface: ib0
# log_directory: logs
# job_script_prologue: [module load python]
