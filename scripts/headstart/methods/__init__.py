"""Fine-tuning methods, one to a file."""
