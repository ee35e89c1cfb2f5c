# Worker processes on this machine, on loopback only, with TLS:
#   parsubset search data.csv --target y --cluster cluster_configs/local.yaml
kind: local
# workers: 4            # by default, one for each core
threads: 1              # for each worker
# memory_limit: 2GB     # for each worker
# tls: false            # lets any user of this machine run code as you
