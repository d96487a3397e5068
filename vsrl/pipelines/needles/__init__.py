"""The experiment on long videos."""
