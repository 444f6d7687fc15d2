# The curriculum past T3: the hazards in two stages, and then the other ways to share state.
extends: qwen3-1.7b
max_steps: 600
validation_episodes: 16
stages:
  - {T0: 1}
  - {T0: 1, T1: 3}
  - {T0: 1, T1: 1, T2: 3}
  - {T0: 1, T1: 1, T2: 1, T3: 4}
  - {T0: 1, T2: 1, T3: 2, undo: 2, invariant: 2, claim: 2, timeout: 2}
  - {T0: 1, T2: 1, T3: 1, undo: 1, invariant: 1, claim: 1, timeout: 1, voided: 2, endless: 2, premise: 2, truncated: 2,
     tokenless: 2, erased: 2, lossy: 2}
  - {T0: 1, T2: 1, T3: 1, undo: 1, invariant: 1, claim: 1, timeout: 1, voided: 1, endless: 1, premise: 1, truncated: 1,
     tokenless: 1, erased: 1, lossy: 1,
     versioned: 2, events: 2, crdt: 2, evidence: 2, ownership: 2, turns: 2, messages: 2, lease: 2}
