"""How a path's far end moves with the parameters, when it is an image of b under gluings.

The word in the gluings that gives the image is not kept, so the image is found again at nearby
values. That solves no path, and is exact for a gluing that is linear in the parameter.
"""

import json
import re
from collections.abc import Iterator

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._definition.definition import Definition
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.glued import GluedCurves
from symmfd._geodesics.sensitivity.sums import Explicit

_STEP = 1e-5


def through_the_gluings(curves: GluedCurves, pulls: Floats) -> Iterator[Explicit]:
    """`pulls` is the gradient of each pair's energy in its image."""
    program, b = curves.program, curves.b
    for name in _in_gluings(program.definition):
        value = np.asarray(program.definition.real_parameters[name], dtype=np.float64)
        rates = np.empty((len(b), *value.shape))
        for entry in np.ndindex(value.shape):
            change = np.zeros_like(value)
            change[entry] = _STEP * (abs(value[entry]) or 1.0)
            images = []
            for sign in (1, -1):
                other = program.definition.with_values({name: (value + sign * change).tolist()})
                gluings = Geometry.of(other, program.backend).gluings
                assert gluings is not None
                images.append(gluings.onto(b, b, curves.lifted.b)[0])
            motion = (images[0] - images[1]) / (2 * change[entry])
            rates[(slice(None), *entry)] = np.einsum("ni,ni->n", pulls, motion)
        yield Explicit(name, rates, np.arange(len(b)))


def _in_gluings(definition: Definition) -> list[str]:
    """The real parameters that the gluings or the periods mention, through definitions too."""
    names: set[str] = set()
    texts = [
        json.dumps(
            [definition.keys["gluings"], definition.keys.get("periodic")], ensure_ascii=False
        )
    ]
    while new := {word for text in texts for word in re.findall(r"\w+", text)} - names:
        names |= new
        texts = [str(definition.definitions[name]) for name in new & definition.definitions.keys()]
    return [name for name in definition.real_parameters if name in names]
