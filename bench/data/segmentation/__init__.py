"""Automatic leaf masks."""
