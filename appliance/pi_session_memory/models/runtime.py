"""Settings that torch's libraries read once, as they load."""

import os

_SETTINGS = {
    # Every length of text has its own compiled kernels, and by default a thousand are kept.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "16",
    "LRU_CACHE_CAPACITY": "16",
    # On a busy machine, a thread that spins for long takes the core that its partner is waiting for.
    "GOMP_SPINCOUNT": "10000",
    "TOKENIZERS_PARALLELISM": "false",
}


def tune_runtime() -> None:
    """Call this before importing torch."""
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
