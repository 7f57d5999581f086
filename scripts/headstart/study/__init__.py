"""The study file: its typed model, and reading it. Imports no torch."""
