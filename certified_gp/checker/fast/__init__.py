"""The fast path, which proves most comparisons in bulk (proofs/checker-fast-path.md). It rejects nothing."""
