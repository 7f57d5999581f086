"""The steps that take a source to a target."""
