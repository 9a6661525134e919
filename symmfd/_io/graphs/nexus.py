"""Find a tree in a NEXUS file, by the grammar of Maddison, Swofford and Maddison (1997)."""

import re

from symmfd._base.errors import InputError

_QUOTED = r"'(?:[^']|'')*'"
_QUOTED_WORD_OR_BRACKET = re.compile(rf"(?<![^\s(),:;=\]]){_QUOTED}|[\[\]]")
_BRACKET = re.compile(r"[\[\]]")
_WORD = re.compile(rf"{_QUOTED}|[,;=]|[^\s,;=]+")


def without_comments(text: str, where: str) -> str:
    """Remove what stands in square brackets, which may nest, and keep the lines' numbers."""
    kept, start, at, depth = [], 0, 0, 0
    while mark := (_BRACKET if depth else _QUOTED_WORD_OR_BRACKET).search(text, at):
        at = mark.end()
        if mark[0] == "[":
            if not depth:
                kept.append(text[start : mark.start()])
                start = mark.start()
            depth += 1
        elif mark[0] == "]" and depth:
            depth -= 1
            if not depth:
                kept.append("\n" * text.count("\n", start, at))
                start = at
    if depth:
        line = 1 + text.count("\n", 0, start)
        raise InputError(f"{where}:{line}: a comment's '[' is never closed. Add the ']'.")
    return "".join(kept) + text[start:]


def first_tree(text: str, where: str) -> tuple[int, dict[str, str]]:
    """Return where the first tree starts, and the taxon that each of its tips' tokens stands for.

    A token is looked up in the `translate` command of the tree's own block. Without one, a number
    that is no taxon's name is a place in the list of `taxlabels`.
    """
    command: list[str] = []
    numbered: dict[str, str] = {}
    translated: dict[str, str] = {}
    for word in _WORD.finditer(text, text.upper().index("#NEXUS") + len("#NEXUS")):
        name = command[0].lower() if command else ""
        if word[0] == "=" and name in ("tree", "utree"):
            return word.end(), translated or numbered
        if word[0] != ";":
            command.append(word[0])
            continue
        words = [unquoted(word) for word in command[1:] if word != ","]
        if name == "begin":
            translated = {}
        elif name == "taxlabels":
            numbered = {str(n): taxon for n, taxon in enumerate(words, 1)} | {t: t for t in words}
        elif name == "translate":
            translated = _pairs(command[1:], f"{where}:{1 + text.count(chr(10), 0, word.end())}")
        command = []
    raise InputError(f"{where}: this NEXUS file has no tree. Export one as Newick.")


def _pairs(words: list[str], place: str) -> dict[str, str]:
    """Read "token name, token name". A name that holds spaces may lack its quotes."""
    entries: list[list[str]] = [[]]
    for word in words:
        if word == ",":
            entries.append([])
        else:
            entries[-1].append(unquoted(word))
    if any(len(entry) == 1 for entry in entries):
        raise InputError(f"{place}: 'translate' lists a token without a name. Add the name.")
    return {entry[0]: " ".join(entry[1:]) for entry in entries if entry}


def unquoted(token: str) -> str:
    return token[1:-1].replace("''", "'") if token.startswith("'") else token
