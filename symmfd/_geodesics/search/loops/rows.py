"""A source's distances over a roadmap, from a table's rows for the nodes that it is linked to."""

from symmfd._compile.lanes import lesser
from symmfd._compile.marks import beyond, compiled
from symmfd._geodesics.search.loops.signatures import Combining


@compiled
def combine_rows(job: Combining) -> None:
    """Fill one row of `fields` per source, from four of the table's at a time."""
    blocks, each = job.blocks, job.seeds_each
    job.lacks_a_row[0] = 0
    for k in range(job.sources * each):
        if job.is_known[job.seeds[k]] == 0:
            job.lacks_a_row[0] = 1
            return
    for turn in range(job.sources):
        source = job.order[turn]
        field = beyond(job.fields, source * blocks)
        seeds, lengths = beyond(job.seeds, source * each), beyond(job.seed_lengths, source * each)
        for i in range(0, each, 4):
            j, k, m = min(i + 1, each - 1), min(i + 2, each - 1), min(i + 3, each - 1)
            p, q = beyond(job.table, seeds[i] * blocks), beyond(job.table, seeds[j] * blocks)
            r, s = beyond(job.table, seeds[k] * blocks), beyond(job.table, seeds[m] * blocks)
            to_p, to_q, to_r, to_s = lengths[i], lengths[j], lengths[k], lengths[m]
            for block in range(blocks):
                least = lesser(p[block] + to_p, q[block] + to_q)
                least = lesser(lesser(r[block] + to_r, s[block] + to_s), least)
                field[block] = lesser(field[block], least) if i else least
