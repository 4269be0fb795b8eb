# ZeRO-2 with the optimizer on the CPU: each GPU holds the whole model in bf16. Batch size, accumulation and clipping
# come from the training config. Options of `accelerate launch` override the numbers of machines and processes.
compute_environment: LOCAL_MACHINE
distributed_type: DEEPSPEED
num_machines: 1
num_processes: 8
machine_rank: 0
rdzv_backend: static
same_network: true
mixed_precision: bf16
use_cpu: false
deepspeed_config:
  zero_stage: 2
  offload_optimizer_device: cpu
  offload_param_device: none
  zero3_init_flag: false
  deepspeed_multinode_launcher: standard
