"""Reading an answer out of what a model wrote."""
