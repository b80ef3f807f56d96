"""Online convex optimization with certified approximate updates and checked regret bounds.

The names below load on first use, so that importing the package costs nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
