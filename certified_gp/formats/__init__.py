"""Files: problems, tables, certificates, logs and journals."""
