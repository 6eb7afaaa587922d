"""Naming the line at which a backward pass goes wrong. This happens beside the student's code.

recording   write down, and nudge, the values that the code computes
departure   find the lines that are right, and those that are suspect
edits       guess at small edits of a suspect line
pairs       do all this for a forward and backward pair; `programs` does it for a training step
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

from scratchnet.gradcheck.report import Finding
from scratchnet.gradcheck.student.clock import processor_time
from scratchnet.gradcheck.student.inline import is_update
from scratchnet.gradcheck.student.lines.departure import Suspects, computes, find_suspects
from scratchnet.gradcheck.student.lines.edits import as_written, edits_of
from scratchnet.gradcheck.student.lines.recording import Edit, Experiment
from scratchnet.gradcheck.student.source import place
from scratchnet.gradcheck.student.tracing import TRACER
from scratchnet.gradcheck.words import listed

SEARCH = 3.0  # seconds of CPU. What is not found by then costs a hint, and never a verdict
FEWEST = 400  # edits, for which it may take twice as long
BATCH = 400


def blame(
    finding: Finding,
    experiment: Experiment,
    verdicts: Mapping[str, str],
    mends: Callable[[Edit], bool],
) -> Finding:
    """`finding` with its line, and with an edit if one is found that mends every gradient.

    Where the measurements leave several lines open, it names none, and lists them.
    """
    suspects = find_suspects(experiment, verdicts)
    message = finding.message
    if suspects.right:
        are = "is a true gradient" if len(suspects.right) == 1 else "are true gradients"
        message += f" On the way, {listed(suspects.right)} {are}."
    start, edit = processor_time(), None
    for tried, guess in enumerate(_guesses(suspects, experiment)):
        if processor_time() - start > (SEARCH if tried > FEWEST else 2 * SEARCH):
            break
        if guess and mends(guess):
            edit = guess
            break
    open_sites = [site for site in suspects.unproven if computes(site)]
    if not open_sites and not suspects.right:  # a line may be wrong by doing nothing: return dy
        open_sites = [s for s in suspects.unproven if TRACER.sites[s].name] or suspects.unproven
    site = edit.site if edit else _departure(suspects, open_sites)
    if site is None:
        lines = sorted({TRACER.sites[site].node.lineno for site in open_sites})
        between = f" Lines {listed([*map(str, lines)])} could not be shown right." if lines else ""
        return replace(finding, message=message + between)
    found = TRACER.sites[site]
    where = place(found.label, found.node.lineno)
    return replace(finding, message=message, fix=as_written(edit) if edit else None, **where)


def _guesses(suspects: Suspects, experiment: Experiment) -> Iterator[Edit | None]:
    """The smallest edits first, and the likeliest lines first. None is a chance to stop."""
    first, rest, others = suspects.unproven[:2], suspects.unproven[2:], suspects.others
    rounds = [(0, first + rest), (1, first), (2, first), (1, rest), (0, others), (2, rest)]
    rounds += [(1, others), (2, others)]
    for round_, sites in rounds:
        edits = (edit for site in sites for edit in edits_of(site, round_))
        while batch := list(islice(edits, BATCH)):
            yield from (batch[k] for k in experiment(batch).survivors)
            yield None


def _departure(suspects: Suspects, sites: list[int]) -> int | None:
    """The first value that should be a true gradient and is not, if that is plain."""
    sites = [site for site in sites if site in suspects.widest] or sites
    # An update only applies what the lines before it have worked out.
    working = [site for site in sites if not is_update(TRACER.sites[site].statement)] or sites
    if len({TRACER.sites[site].statement for site in working}) == 1:
        return working[0]
    return next((site for site in sites if site in suspects.meant), None)
