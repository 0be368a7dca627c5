"""The command line, the local stack and the demo shop."""
