"""Reinforcement learning as three plain functions: `collect`, `compute_advantages` and `batch_loss`."""
