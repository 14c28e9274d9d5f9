"""Readers and writers of the files that users own, and of facefold's own archive."""
