"""The best subsets of predictors for a regression model, with proof."""

import lazy_loader

# Each name is imported on first use, so that `parsubset --help` needs no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
