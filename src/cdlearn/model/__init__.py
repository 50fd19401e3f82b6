"""A `Model`: all that lies between a user's table and the answer."""
