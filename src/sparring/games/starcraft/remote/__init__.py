"""Battles on TorchCraft servers."""
