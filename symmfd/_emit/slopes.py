"""The derivative of each elementwise operation of a graph."""

import math
from typing import Any


def slope_of(y: Any, position: int) -> Any:
    """The derivative of the term y in an operand. The order of a special function is a constant."""
    first, x = y.operands[0], y.operands[-1]
    apply, name = y.graph.apply, str(y.operation)
    match name:
        case "+":
            return 1.0
        case "-":
            return -1.0 if position else 1.0
        case "*":
            return y.operands[1 - position]
        case "/":
            return -y * (1 / x) if position else 1 / x
        case "power":
            return y * first.call("log") if position else x * apply("power", first, x - 1)
        case "atan2":
            return (-first if position else x) / (first * first + x * x)
        case "polygamma":
            return apply(name, first + 1, x)
        case "sinc_root":
            return apply(name, first + 1, x) * -0.5
        case "besselj" | "bessely":
            return (apply(name, first - 1, x) - apply(name, first + 1, x)) * 0.5
        case "besseli" | "besselk":
            half = 0.5 if name == "besseli" else -0.5
            return (apply(name, first - 1, x) + apply(name, first + 1, x)) * half
    slopes = {
        "sqrt": lambda: 0.5 * (1 / y),
        "exp": lambda: y,
        "log": lambda: 1 / x,
        "sin": lambda: x.call("cos"),
        "cos": lambda: -x.call("sin"),
        "sinh": lambda: x.call("cosh"),
        "cosh": lambda: x.call("sinh"),
        "tanh": lambda: x.call("sech") * x.call("sech"),
        "sech": lambda: -y * x.call("tanh"),
        "sigmoid": lambda: y * (-x).call("sigmoid"),
        "softplus": lambda: x.call("sigmoid"),
        "cbrt": lambda: (1 / 3) / (y * y),
        "asin": lambda: 1 / ((1 - x) * (1 + x)).call("sqrt"),
        "acos": lambda: -1 / ((1 - x) * (1 + x)).call("sqrt"),
        "atan": lambda: 1 / (1 + x * x),
        # 1 / sqrt(1 + x^2) would overflow long before x does.
        "asinh": lambda: y.call("sech"),
        "acosh": lambda: 1 / ((x - 1).call("sqrt") * (x + 1).call("sqrt")),
        "atanh": lambda: 1 / ((1 - x) * (1 + x)),
        "erf": lambda: 2 / math.sqrt(math.pi) * (-x * x).call("exp"),
        "erfc": lambda: -2 / math.sqrt(math.pi) * (-x * x).call("exp"),
        "loggamma": lambda: apply("polygamma", 0, x),
        "gamma": lambda: y * apply("polygamma", 0, x),
        "LambertW": lambda: (-y).call("exp") / (1 + y),
        "abs": lambda: apply("if_positive", -x, -1, 1),
        "floor": lambda: y.graph.zero,
        "held": lambda: y.graph.zero,
    }
    return slopes[name]()
