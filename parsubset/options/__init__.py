"""Every keyword, declared once for Python and the command. No numerical library is imported."""
