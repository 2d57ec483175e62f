"""The maximum of an acquisition over a whole box. The proofs are in proofs/boxes.md."""
