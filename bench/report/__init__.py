"""Turns the benchmark's JSON into Markdown tables and a chart."""
