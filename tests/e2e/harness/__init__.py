"""Starts real servers and relays on loopback, for the end-to-end tests and the benchmarks."""

from harness import cloud  # noqa: F401
