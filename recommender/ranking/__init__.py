"""From proposals to an ordered list: fusion, the trees, and the final order."""
