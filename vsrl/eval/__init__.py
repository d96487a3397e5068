"""Running a policy on held-out tasks, and reporting how it did."""
