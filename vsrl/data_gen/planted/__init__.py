"""Questions about signs and balls that are planted in videos."""
