"""Both papers' experiments, and some that go past them."""

from scratchnet.experiments.run import PAPERS, reproduce

__all__ = ["PAPERS", "reproduce"]
