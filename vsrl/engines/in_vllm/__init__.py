"""What vLLM imports, in its own environment. This folder is its PYTHONPATH, so nothing here may import vsrl."""
