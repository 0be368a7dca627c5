"""Splits sessions between arms, and says whether an arm helped."""
