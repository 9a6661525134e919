"""Pictures of a manifold, on Matplotlib. Each function takes `ax`, or makes one, and returns it.

`surface`, `base_space` and `network` start a picture and settle what it shows. The rest draw on
whichever picture they are given.

>>> import symmfd
>>> ax = symmfd.plot.surface("torus")
>>> symmfd.plot.geodesics("torus", [0, 0], [3, 1], ax=ax).get_title()
'torus'
"""

from symmfd.plot._backgrounds import base_space, surface
from symmfd.plot._contours import contours
from symmfd.plot._grid import grid
from symmfd.plot._network import network
from symmfd.plot._paths import geodesics
from symmfd.plot._points import points

__all__ = ["base_space", "contours", "geodesics", "grid", "network", "points", "surface"]
