"""A finished check in words. No rule imports this, so nothing here can change a verdict."""
