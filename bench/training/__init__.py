"""One training loop, one checkpoint format and one predictor, for every method."""
