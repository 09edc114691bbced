"""From photos as users bring them to a prepared set."""
