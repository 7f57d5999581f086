"""Architectures and their stored weights."""
