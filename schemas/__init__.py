"""What crosses a process boundary: events, products, lists, settings, topic and key names."""
