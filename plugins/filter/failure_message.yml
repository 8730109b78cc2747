---
DOCUMENTATION:
  name: failure_message
  short_description: Why a start failed, in one message
  description:
    - Names the host on which the first real error was logged, or else says what the verification saw.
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
      description: Each host's result of M(rackrail.vllm.first_error).
      type: dict
      required: true
EXAMPLES: |
  - name: Explain a failed verification
    ansible.builtin.debug:
      msg: "{{ verdict | rackrail.vllm.failure_message('deepseek', {inventory_hostname: log}) }}"
RETURN:
  _value:
    description: The host, the cause and the fix.
    type: str
