"""`headstart compare`: the best model that can be found in a given time."""
