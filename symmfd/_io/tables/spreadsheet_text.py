"""Keep a spreadsheet from running a user's text as a formula when it opens a CSV file."""

import re

from symmfd._io.tables.numerals import is_number

# Apostrophes already in front are protected too, so that reading undoes writing exactly.
_FORMULA = re.compile(r"'*\s*[=+\-@].", re.DOTALL)


def protect(text: str) -> str:
    """Put an apostrophe before text such as "=A1". Numbers and lone signs are left alone."""
    return "'" + text if _FORMULA.match(text) and not is_number(text) else text


def unprotect(text: str) -> str:
    return text[1:] if text[:1] == "'" and protect(text[1:]) == text else text
