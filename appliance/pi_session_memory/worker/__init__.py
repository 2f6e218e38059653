"""The worker: the protocol, and the stdio server that answers it."""
