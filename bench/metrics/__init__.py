"""Metrics, as functions of pictures and features."""
