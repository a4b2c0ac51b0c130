"""A simulator of the mid lane, compiled by Numba."""
