# Pick the GPU with CUDA_VISIBLE_DEVICES where there are several.
distributed_type: "NO"
num_processes: 1
