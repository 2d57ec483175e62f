"""Hyperparameters estimated from data. Nothing here is certified: later proofs are about the values found."""
