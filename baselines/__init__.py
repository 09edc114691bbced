"""The methods that LeafBench compares, one file each."""
