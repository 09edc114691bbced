"""Recoloured leaves: the inputs of the harmonization track."""
