"""The certificate of a verdict on one pick, by any score (proofs/judgements.md)."""
