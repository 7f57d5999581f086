"""Images, from their files to augmented batches."""
