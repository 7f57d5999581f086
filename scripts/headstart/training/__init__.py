"""The one training loop, and pretraining on it."""
