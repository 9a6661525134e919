"""Colours that colour-blind readers can tell apart, and text that is never read as markup."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.text import Text

# Okabe and Ito's palette, less the yellow, which is lost on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
# Neighbours in the legend differ in shape too, and a pair recurs only after 7 · 8 classes.
MARKERS = ("o", "^", "s", "D", "v", "<", "X", ">")
INK, NAVY, GREY, PALE = "#222222", "#1F4E96", "#8A8A8A", "#DDDDDD"

# The middle of the scale only, so that points and paths stand out against it.
CURVATURE = ListedColormap(colormaps["RdBu_r"](np.linspace(0.2, 0.8, 255))).with_extremes(bad=PALE)


def set_plain(artist: Text, text: str) -> None:
    """Show a user's text as written: no mathematics between dollars, and no TeX."""
    artist.set_text("".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in text))
    artist.set_parse_math(False)
    artist.set_usetex(False)
