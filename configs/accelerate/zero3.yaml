# Shards the frozen model as well. The lower stages shard only the adapter's gradients and optimiser, which are small.
distributed_type: DEEPSPEED
num_processes: 8
deepspeed_config:
  zero_stage: 3
  zero3_init_flag: false  # each process loads the whole model into host memory, and then keeps its shard
  zero3_save_16bit_model: true  # or a checkpoint would hold no adapter
  deepspeed_multinode_launcher: standard
