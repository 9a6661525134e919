"""Files in and out: tables, graphs and saved models."""
