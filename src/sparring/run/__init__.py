"""The config, the run folder, checkpoints and metrics."""
