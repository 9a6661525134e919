"""From the Python source of a loop to LLVM IR. `syntax.py` states the language."""
