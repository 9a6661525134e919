"""Turn routes over a roadmap into polylines."""

import math

from symmfd._compile.marks import beyond, compiled
from symmfd._geodesics.search.loops.signatures import Drawing

_SHORTEST_SPAN = 1e-6


@compiled
def draw_routes(job: Drawing) -> None:
    """Segments from each route's a through its nodes to its b, unrolled across periodic seams."""
    dim, progress, spans = job.dim, job.progress, job.spans
    job.line_starts[0] = 0
    for route in range(job.routes):
        first, last = job.starts[route], job.starts[route + 1]
        job.line_starts[route + 1] = last + route + 1
        for k in range(first, last + 1):
            segment, node = k + route, job.nodes[min(k, last - 1)]
            began, ended = progress[k - 1] if k > first else 0.0, progress[k] if k < last else 1.0
            spans[segment], cells = max(ended - began, _SHORTEST_SPAN), 0.0
            own = beyond(job.ends, 2 * dim * segment)
            for i in range(dim):
                start = own[i - dim] if k > first else 0.0
                end = job.centres[node * dim + i] if k < last else job.b[route * dim + i]
                end -= job.a[route * dim + i]
                if job.periods[i] > 0.0:
                    end -= math.floor((end - start) / job.periods[i] + 0.5) * job.periods[i]
                own[i], own[dim + i] = start, end
                cells = max(cells, abs(end - start) / job.widths[node * dim + i])
            job.needs[segment] = cells / job.cells_per_element
