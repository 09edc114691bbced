"""New diseased images: leaf pastes, lesion grafts, and the test of their use to a classifier."""
