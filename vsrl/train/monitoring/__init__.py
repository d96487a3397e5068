"""What a run shows of itself: its health, curves and samples, and a dry run."""
