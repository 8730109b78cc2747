"""Finding out why something failed, from a cluster's nodes or from anyone's log."""
