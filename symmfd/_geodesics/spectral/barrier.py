"""Refine paths that press on a bound or a constraint, behind a logarithmic barrier that fades.

A round that lets a path slip out between its nodes is undone and tried on a finer mesh, so each
path stays inside the domain, and its length is a true upper bound.
"""

from dataclasses import replace

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.spectral.candidates import HOPELESS, Contest
from symmfd._geodesics.spectral.meshing import is_full, refined
from symmfd._geodesics.spectral.newton import Polished, polish
from symmfd._geometry.domain import Domain
from symmfd._geometry.paths import Paths

#: Such a path has corners. It counts as `OK` at this error, whatever `rtol` asks.
EDGE_TOLERANCE = 1e-6

_MOST_ROUNDS = 150
# Rounds without halving the error, after which a path is given up.
_PATIENCE = 60
# Against an edge the estimate rests on a path's highest terms, and can fall short tenfold.
_SAFETY = 20.0
_FIRST_BARRIER = 3e-3
_BARRIER_STEP = 8.0
_SLIPS_OF_A_SLIDE = 3


def refine_along_edges(
    contest: Contest, paths: Paths, pairs: Ints, labels: Ints, lengths: Floats
) -> Mask:
    """Enter paths that are strictly inside the domain. Returns those that never got started."""
    kernel, domain = contest.space.program.kernel("barrier"), contest.space.domain
    rtol = max(contest.rtol, EDGE_TOLERANCE / 10) / _SAFETY
    entrants, lengths, started = np.arange(len(paths)), lengths.copy(), np.zeros(len(paths), bool)
    barriers, least = np.full(len(paths), _FIRST_BARRIER), np.full(len(paths), np.inf)
    smallest, gained, unslipped = np.full(len(paths), np.inf), *np.zeros((2, len(paths)))
    for rounds in range(1, _MOST_ROUNDS + 1):
        if not len(paths):
            break
        owners, barrier, length = pairs[entrants], barriers[entrants], lengths[entrants]
        new = polish(
            kernel, paths, rtol, barriers=barrier * length**2, find_modes=contest.find_modes
        )
        blocked = domain.blocked(new.paths)
        sound = np.isfinite(new.length) & (paths.total(blocked.astype(float)) == 0)
        # A barrier of weight w leaves the energy at most w above the least, for each edge.
        held_off = barrier * length * domain.boundaries / 2
        resolved = entrants[sound & (new.error <= _BARRIER_STEP * held_off)]
        barriers[resolved] = np.maximum(
            barriers[resolved] / _BARRIER_STEP, rtol / 100 / domain.boundaries
        )
        new = replace(new, error=_SAFETY * new.error + held_off)

        kept, better = entrants[sound], sound & (new.error < smallest[entrants] / 2)
        lengths[kept], started[kept], unslipped[kept] = new.length[sound], True, rounds
        least[kept] = (new.length - HOPELESS * new.error)[sound]
        smallest[entrants[better]], gained[entrants[better]] = new.error[better], rounds

        # The path on record may be this entrant's own, from an earlier round.
        contest.forget_directions(owners)
        beaten = contest.outdone(new, owners, sound, np.where(sound, least[entrants], 0))
        unbeaten = ~(sound & (beaten | (new.error <= _SAFETY * rtol * new.length)))
        spent = is_full(paths) | (rounds - gained[entrants] >= _PATIENCE) | (rounds == _MOST_ROUNDS)
        contest.follows_edge[contest.enter(new, owners, labels[entrants], sound)] = True
        contest.abandon(owners[unbeaten & spent], least[entrants[unbeaten & spent]])

        sliding = rounds - unslipped[entrants] >= _SLIPS_OF_A_SLIDE
        new = replace(new, shortfall=_to_split(domain, paths, new, blocked, sound, sliding))
        going = unbeaten & ~spent
        paths = refined(paths, new, sound, going, np.maximum(rtol * length / 2, 4 * held_off))
        entrants = entrants[going]
    return ~started


def _to_split(
    domain: Domain, old: Paths, new: Polished, blocked: Mask, sound: Mask, sliding: Mask
) -> Floats:
    """Each element's shortfall. In a path that slipped out, it is infinite where that happened."""
    at_fault = blocked | np.isnan(new.shortfall)
    if sliding.any():
        # It slid right through a thin obstacle, from where it had least room before.
        tightness = domain.tightness(old)
        tightest = tightness == np.fmax.reduceat(tightness, old.starts[:-1])[old.owners]
        at_fault |= tightest & sliding[old.owners]
    return np.where(sound[old.owners], new.shortfall, np.where(at_fault, np.inf, 0))
