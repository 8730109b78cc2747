---
- name: Verify
  hosts: node1
  gather_facts: false
  tasks:
    - name: Wait until Prometheus has scraped both nodes, the engine and the gateway
      ansible.builtin.uri:
        url: http://127.0.0.1:9090/api/v1/query?query=up
        use_proxy: false
      register: scraped
      until: scraped.json.data.result | map(attribute='value.1') == ['1', '1', '1', '1']
      retries: 30
      delay: 2
