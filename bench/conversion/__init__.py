"""`convert`: the files that a method's authors save, as a LeafBench checkpoint."""
