"""A model to keep: making it, and labelling images with it."""
