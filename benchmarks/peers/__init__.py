"""facefold beside the fastest other tool for each job."""
