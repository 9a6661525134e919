"""The step of L-BFGS: Nocedal's two-loop recursion, for one problem or for a batch of them."""

from collections.abc import Callable, Sequence
from typing import Any

from symmfd._base.arrays import Floats

#: Oldest first: a step, the change in the gradient over it, and their inner product. An infinite
#: product leaves its entry out.
History = Sequence[tuple[Floats, Floats, Any]]


def two_loop(
    gradient: Floats,
    history: History,
    precondition: Callable[[Floats], Floats],
    dot: Callable[[Floats, Floats], Any],
) -> Floats:
    """The gradient times the inverse Hessian that the past steps imply.

    `precondition` applies the first guess at that inverse. For a batch, `dot` gives each problem's
    inner product, in a shape that broadcasts against the gradient.
    """
    result, shares = gradient.copy(), []
    for step, change, curvature in reversed(history):
        shares.append(dot(step, result) / curvature)
        result -= shares[-1] * change
    result = precondition(result)
    for step, change, curvature in history:
        result += (shares.pop() - dot(change, result) / curvature) * step
    return result
