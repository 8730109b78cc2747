---
# Open WebUI on the second node, in front of the lab's service.
scenario:
  name: webui
