"""From a user's photos and a model to new labelled images: `generate` and `harmonize`."""
