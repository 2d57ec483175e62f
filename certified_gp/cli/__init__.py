"""The `certified-gp` command."""
