# What editors and type checkers see of the functions that `__init__.py` loads when first used.
from aocore.api import *  # noqa: F403

__version__: str
