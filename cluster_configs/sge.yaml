# Workers as Grid Engine jobs, with the scheduler and the search in the calling process:
#   parsubset search data.csv --target y --cluster cluster_configs/sge.yaml --checkpoint run.ckpt
kind: sge
jobs: 4                 # a job that ends is replaced
# max_jobs: 16          # add jobs while there is work for them
# shared_temp_directory: /scratch/me    # where every node can read the keys; by default, home

# The rest goes to dask_jobqueue.SGECluster.
cores: 8                # for each job
memory: 4GB
walltime: "01:00:00"
job_extra_directives: [-pe smp 8]       # `qconf -spl` lists your parallel environments
# resource_spec: h_vmem=4G
# queue: all.q
# project: my-project
# interface: ib0
# log_directory: logs
# job_script_prologue: [module load python]
