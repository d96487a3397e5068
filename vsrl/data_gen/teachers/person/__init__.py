"""Demonstrations by a person at a terminal."""
