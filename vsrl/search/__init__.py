"""From a question and its answer to paths of calls, and their values. Only reader.py imports torch."""
