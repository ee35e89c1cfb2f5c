"""The algorithms that find models."""
