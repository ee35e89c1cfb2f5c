"""Cells, formulas and terms; the response; and the reduction of rows to R."""
