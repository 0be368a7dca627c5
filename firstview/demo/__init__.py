"""A generated shop on a running stack: its storefront, its backend and its visitors."""
