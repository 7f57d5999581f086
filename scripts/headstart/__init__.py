"""Transfer-learning studies: which source, which epoch, which regularizer."""
