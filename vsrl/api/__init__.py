"""The commands as Python functions. The command line runs the same ones."""
