"""Fits of given models: by QR for least squares, and by Newton's method for the rest."""
