"""The long-running processes beside the session agents: scorer, gateway and trainer."""
