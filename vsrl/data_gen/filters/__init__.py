"""What drops the questions that can be answered without looking."""
