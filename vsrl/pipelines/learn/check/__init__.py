"""`vsrl learn --dry-run`."""
