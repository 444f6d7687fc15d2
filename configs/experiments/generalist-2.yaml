# Larger documents among them, and more of the default tools and the fixed words.
extends: generalist-1
adapter: runs/generalist-1/final
seed: 2
size: {small: 3, standard: 1}
dialect: {default: 5, edit: 1, random: 10, random-edit: 4}
vocabulary: {fixed: 1, open: 1}
warm_start_steps: 130
warm_start_learning_rate: 7.0e-4
warm_start_mix:
  {T0: 5, T1: 3, T2: 0.3, T3: 10,
   voided: 2, timeout: 2, undo: 1.3, endless: 1.5, premise: 2, truncated: 1.3, invariant: 0.7, claim: 2, tokenless: 1.5,
   erased: 2, lossy: 0.6}
