"""Where photos come from: a folder, the Hub or the built-in sample; and their classes."""
