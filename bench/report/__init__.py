"""Tables, plots and pages, built from the scores that a run has stored."""
