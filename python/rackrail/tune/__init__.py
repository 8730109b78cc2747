"""`rackrail tune`: better settings for a service, found by trying them."""
