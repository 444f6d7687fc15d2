# The same, with larger documents among them, at a lower rate.
extends: imitation
adapter: runs/generalist/1/final
output_dir: runs/generalist/2
seed: 2
size: {small: 2, standard: 1}
warm_start_steps: 330
warm_start_learning_rate: 7.0e-4
warm_start_mix:
  {T0: 7, T1: 3, T2: 0.3, T3: 10,
   voided: 2, timeout: 2, undo: 1.3, endless: 1.3, premise: 1.5, truncated: 1, invariant: 0.5, claim: 1.7, tokenless: 1.5,
   erased: 2, lossy: 0.6}
