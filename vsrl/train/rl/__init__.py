"""Reinforcement learning as three plain functions: `collect`, `weigh` (the advantages) and `batch_loss`."""
