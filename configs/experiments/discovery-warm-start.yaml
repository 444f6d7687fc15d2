# The second stage of `t0-only`: more of the oracle on T0 alone, at half the rate. The first is discovery-warm-start-1.
extends: discovery-warm-start-1
adapter: runs/discovery-warm-start-1/final
seed: 1
warm_start_steps: 160
warm_start_learning_rate: 1.0e-3
