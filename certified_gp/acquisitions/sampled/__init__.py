"""The Monte Carlo rules, as one score with a library's stored draws (proofs/sampled.md)."""

from certified_gp.acquisitions.sampled.definition import Sampled

__all__ = ["Sampled"]
