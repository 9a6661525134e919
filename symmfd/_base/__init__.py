"""What every stage shares: errors, whole-file writes, threads and progress bars."""
