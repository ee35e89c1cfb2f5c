"""Files to frames, and atomic writes."""
