"""Actor processes, their pool, remote workers and Ray."""
