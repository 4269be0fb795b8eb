# Weights, gradients and optimizer state are sharded over all GPUs. The numbers of machines and processes are those of
# one node with eight GPUs; options of `accelerate launch` override them.
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
num_machines: 1
num_processes: 8
machine_rank: 0
rdzv_backend: static
same_network: true
mixed_precision: bf16
use_cpu: false
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_transformer_layer_cls_to_wrap: WanTransformerBlock,WanVACETransformerBlock
  fsdp_reshard_after_forward: true
  fsdp_state_dict_type: SHARDED_STATE_DICT
  fsdp_cpu_ram_efficient_loading: true
  fsdp_offload_params: false
  # The trainer's own gradient_checkpointing does this.
  fsdp_activation_checkpointing: false
