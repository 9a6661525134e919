"""Stage 4: source becomes machine code, kept in the disk cache."""
