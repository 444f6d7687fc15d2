# Rollouts come from a vLLM server on a GPU of its own. docs/gpu.md has the command that starts it, in which:
# - VLLM_SERVER_DEV_MODE and --weight-transfer-config open the routes through which TRL sends weights;
# - processed_logprobs gives the log-probabilities after temperature, which the importance weights need;
# - --generation-config vllm keeps the model's own sampling defaults out.
extends: qwen3-1.7b
model_name_or_path: Qwen/Qwen3-8B
learning_rate: 1.0e-5
vllm_mode: server
vllm_server_host: 127.0.0.1  # TRL's default is 0.0.0.0
vllm_server_timeout: 900  # the server may still be fetching the weights
dtype: float16  # a server gets the adapter merged, and bfloat16 would round its first steps away
