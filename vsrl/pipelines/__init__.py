"""Commands that run stages in a row."""
