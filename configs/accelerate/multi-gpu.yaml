# Each GPU holds the whole model, and plays its own episodes. Pass --num_processes for another number of GPUs.
distributed_type: MULTI_GPU
num_processes: 8
