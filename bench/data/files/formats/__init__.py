"""One parser for each format of annotation."""
