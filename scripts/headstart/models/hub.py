"""What the Hugging Face hub's client raises when a file cannot be had. It needs no torch."""

from huggingface_hub.errors import HfHubHTTPError, HFValidationError

# The client has changed its HTTP library twice, so that library's error is taken from the bases
# of the client's. Its Xet transfers fail with RuntimeError.
DOWNLOAD_ERRORS: tuple[type[Exception], ...] = (
    OSError,
    RuntimeError,
    HFValidationError,
    *HfHubHTTPError.__bases__,
)
