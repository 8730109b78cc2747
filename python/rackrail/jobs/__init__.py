"""Jobs on a Ray cluster, through its Jobs API and an SSH tunnel."""
