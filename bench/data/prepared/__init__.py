"""The prepared set: photos at one size, with their masks, split and composites."""
