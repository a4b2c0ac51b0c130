"""Reports, weights and the plan between machines, through Redis. The run folder is the truth; Redis may be wiped."""
