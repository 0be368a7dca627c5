class InputError(Exception):
    """Something the user can fix. The message names the place, the cause and the fix."""
