"""What all certificates share: kernels, factors, posteriors, and the scores UCB, EI and PI."""
