"""Training, tuning, the tracked run and the analysis job."""
