"""Everything between a method's call of `ask` and a stored reply.

A request goes through `ask`, `request`, `session`, `server` and `wire`, and its reply comes back the same way.
"""
