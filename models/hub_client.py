"""The Hugging Face client's settings, for weights and data sets alike. It needs no torch."""

from huggingface_hub import constants

MAX_WAIT_SECONDS = 24 * 3600


def limit_hub_wait() -> None:
    """Cap HF_HUB_ETAG_TIMEOUT. Set to years, to mean no limit, it overflows the timer of the client's sockets."""
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_WAIT_SECONDS)
