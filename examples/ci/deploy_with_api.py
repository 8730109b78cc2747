"""A CI step on the Python API: deploy_with_api.py INVENTORY [--allow-restart]."""

import sys

import rackrail

try:
    cluster = rackrail.Cluster(sys.argv[1])
    restarts = [name for name, service in cluster.plan()["services"].items() if service["change"] == "restart"]
    if restarts and "--allow-restart" not in sys.argv:
        sys.exit(f"This would restart {', '.join(restarts)}. Run it with --allow-restart.")
    for name, endpoint in cluster.deploy()["services"].items():
        print(f"{name} answers at {endpoint['url']}")
except rackrail.RackrailError as error:
    print(error, file=sys.stderr)
    sys.exit(error.exit_status)
