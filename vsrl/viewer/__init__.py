"""Showing what a policy did."""

from vsrl.viewer.picture import draw_episode

__all__ = ["draw_episode"]
