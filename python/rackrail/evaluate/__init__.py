"""`rackrail evaluate`: the deep proof on a live service, and a score on the user's own questions."""
