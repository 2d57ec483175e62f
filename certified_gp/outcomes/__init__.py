"""The statuses and records that every layer returns, as plain data."""
