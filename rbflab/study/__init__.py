"""Data sets, the protocol, experiments, statistics and plots."""
