"""The leaf paste and the lesion graft, as work on the pixels of one donor and one host."""
