"""What the black-box tests stand on: the program, a running daemon, and where things are."""

from harness.daemon import Daemon, Reply
from harness.program import CORPUS, DIGITS, ROOT, Ulna

__all__ = ["CORPUS", "DIGITS", "ROOT", "Daemon", "Reply", "Ulna"]
