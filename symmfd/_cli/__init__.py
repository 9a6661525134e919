"""The command line. Each command reads, calls the library, and writes."""
