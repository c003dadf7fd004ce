"""The suites of outside.py. Each has PACKAGES, which are Debian's, and cases(sample)."""
