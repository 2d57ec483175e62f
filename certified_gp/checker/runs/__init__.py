"""The certificate of a search or a campaign (proofs/certificate-format.md)."""
