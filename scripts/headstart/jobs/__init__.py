"""The jobs that a study expands into. Imports no torch."""
