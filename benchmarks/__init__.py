"""Scripts that measure speed and statistical behaviour. docs/performance.md has the figures."""
