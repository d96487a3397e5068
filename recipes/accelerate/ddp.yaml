# Every process holds all of the model.
# Pass --num_processes for other than 8 GPUs. The precision is chosen by the recipe, not here.
compute_environment: LOCAL_MACHINE
num_machines: 1
num_processes: 8
machine_rank: 0
rdzv_backend: static
same_network: true
distributed_type: MULTI_GPU
