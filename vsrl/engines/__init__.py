"""What generates tokens. An engine takes sequences and returns the next turn of each."""
