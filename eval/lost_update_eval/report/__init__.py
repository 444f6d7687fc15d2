"""Showing results: tables, timelines, plots and the report's files."""
