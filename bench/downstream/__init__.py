"""Whether generated images improve a classifier."""
