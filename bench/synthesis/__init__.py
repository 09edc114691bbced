"""Ways to make a diseased image from a healthy one, behind one interface."""
