"""The optimiser: what opt=1 does between the checker and the code generator."""

from cnp.passes.driver import optimise, optimise_lazily

__all__ = ["optimise", "optimise_lazily"]
