"""Readers and writers of pictures, masks and annotations."""
