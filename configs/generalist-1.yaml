# Small documents, which cost least: other tools, the formats and the hazards.
extends: generalist-base
adapter: reference
seed: 1
size: small
warm_start_steps: 220
warm_start_mix:
  {T0: 1, T1: 5, T2: 1, T3: 14,
   voided: 2, timeout: 2, undo: 2, endless: 1, premise: 2, truncated: 1, invariant: 2, claim: 2, tokenless: 2, erased: 2,
   lossy: 2}
