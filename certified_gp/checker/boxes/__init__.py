"""Bounds on a score over the cells of a box, and the certificate of a maximum (proofs/boxes.md)."""
