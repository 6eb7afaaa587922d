"""What both reports are made of: Markdown tables, spreads and verdicts."""

import math
import statistics
from collections.abc import Iterable, Sequence

T_95 = 2.776
"""Student's t for a two-sided 95% interval between two groups of three."""


def section(
    title: str, header: Sequence[str], rows: Iterable[Sequence[object]], *pictures: str
) -> str:
    """A heading, a table and its pictures. With no rows there is no section."""
    body = [f"| {' | '.join(map(str, row))} |" for row in rows]
    lines = [f"## {title}", "", f"| {' | '.join(header)} |", "|---" * len(header) + "|", *body, ""]
    lines += [f"![{name}]({name}.png)\n" for name in pictures]
    return "\n".join(lines) + "\n" if body else ""


def percent(shares: Sequence[float]) -> str:
    return spread([100 * share for share in shares], 1)


def spread(values: Sequence[float], digits: int) -> str:
    """The mean and the standard deviation."""
    return f"{statistics.mean(values):.{digits}f} ± {statistics.stdev(values):.{digits}f}"


def exceeds(a: Sequence[float], b: Sequence[float], digits: int | None = None) -> tuple[str, str]:
    """The evidence and the verdict on the claim that a's mean is above b's, from three of each.

    The values are shares, and their difference is given in points, unless `digits` is given.
    """
    gap = statistics.mean(a) - statistics.mean(b)
    margin = T_95 * math.sqrt((statistics.variance(a) + statistics.variance(b)) / 3)
    verdict = "holds" if gap > margin else "does not hold" if gap < -margin else "unclear"
    if digits is not None:
        return f"{gap:+.{digits}f} ± {margin:.{digits}f}", verdict
    return f"{100 * gap:+.1f} ± {100 * margin:.1f} points", verdict
