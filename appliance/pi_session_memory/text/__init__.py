"""Plain text: sentences, search terms and masking. Every list of English words is here."""
