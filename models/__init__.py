"""The method interface, the layers and losses that methods share, and LeafBench's own methods."""
