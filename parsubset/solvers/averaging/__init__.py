"""Sums of weight over all models: by the regression tree with proven bounds, or by sampling."""
