"""Proofs: definiteness, posterior enclosures, comparisons and ties."""
