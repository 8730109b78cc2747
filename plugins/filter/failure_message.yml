---
DOCUMENTATION:
  name: failure_message
  short_description: "Internal: Why a start failed, in one message"
  description:
    - Names the host on which the first real error was logged, or else says what the verification saw.
    - It is for the collection's own roles and playbooks, and can change in any release.
  author: Rackrail contributors (!UNKNOWN)
  positional: service, logs
  options:
    _input:
      description: The result of M(rackrail.vllm.verify).
      type: dict
      required: true
    service:
      description: The service's name.
      type: str
      required: true
    logs:
      description: Each host's result of M(rackrail.vllm.first_error). Left out for a release that was accepted earlier.
      type: dict
RETURN:
  _value:
    description: The host, the cause and the fix.
    type: str
