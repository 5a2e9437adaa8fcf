"""Showing results: as text, as a page, and as tables and figures for a paper."""
