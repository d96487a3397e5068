"""`vsrl quickstart`: plant questions, and `learn` from them."""
