"""A benchmark run: its folder, its jobs and their scores."""
