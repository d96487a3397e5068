"""What makes demonstrations: a script, random calls, a model or a person."""
