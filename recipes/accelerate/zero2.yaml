# ZeRO-2 divides the optimiser's state and the gradients among the processes.
# Pass --num_processes for other than 8 GPUs. The precision is chosen by the recipe, not here.
compute_environment: LOCAL_MACHINE
num_machines: 1
num_processes: 8
machine_rank: 0
rdzv_backend: static
same_network: true
distributed_type: DEEPSPEED
deepspeed_config:
  zero_stage: 2
  gradient_accumulation_steps: auto
  gradient_clipping: auto
  offload_optimizer_device: none
  offload_param_device: none
  deepspeed_multinode_launcher: standard  # one launcher on each node, with no ssh
  zero3_init_flag: false
