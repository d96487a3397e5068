"""The experiment of docs/results.md, which recipes/reproduce.py runs."""
