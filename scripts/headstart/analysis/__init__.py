"""Finished fits, gathered into rows."""
