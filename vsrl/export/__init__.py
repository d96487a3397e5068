"""A trained policy as a model that plain transformers loads."""
