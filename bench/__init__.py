"""LeafBench: compare, judge and use methods that generate plant-disease images."""
