"""From a user's arguments and data to a `Problem`."""
