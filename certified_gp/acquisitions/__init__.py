"""The rules that turn a posterior mean and variance into a score."""
