"""One HTML page that needs nothing else: the layout, the health findings, the fabric and a benchmark."""
