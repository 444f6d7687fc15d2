"""Sampling and scoring on a prefix tree, which computes each shared prefix once."""
