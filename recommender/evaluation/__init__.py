"""Measures lists against what visitors went on to do."""
