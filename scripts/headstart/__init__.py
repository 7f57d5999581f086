"""Transfer-learning studies: which source, which epoch, which regularizer."""

__version__ = "0.1.0"
