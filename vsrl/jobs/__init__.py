"""What makes a command safe to stop and to run again: its output, and what that depends on."""
