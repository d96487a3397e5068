"""Questions about what is really in the footage."""
