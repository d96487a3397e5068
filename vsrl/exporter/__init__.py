"""A trained policy as a folder that works elsewhere."""
