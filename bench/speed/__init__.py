"""`speed`: each job, timed beside the way that it is usually done."""
