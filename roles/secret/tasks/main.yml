---
- name: Read the node's {{ secret_path | basename }}
  ansible.builtin.slurp:
    src: "{{ secret_path }}"
  register: secret_found
  failed_when: false
  no_log: true

- name: Refuse to go on without a node that may be the only one to have it
  ansible.builtin.fail:
    msg: "A node was lost while {{ secret_path }} was read. Run this again."
  when: secret_hosts | map('extract', hostvars, 'secret_found') | select('unreachable') | length > 0

- name: Settle on one value
  ansible.builtin.set_fact:
    secret_value: "{{ secret_candidates | select | first | trim }}"
    secret_copier: "{{ inventory_hostname }}"
  vars:
    secret_on_nodes: "{{ secret_hosts | map('extract', hostvars, 'secret_found') | selectattr('content', 'defined') }}"
    secret_candidates:
      - "{{ secret_given }}"
      - "{{ secret_on_nodes | map(attribute='content') | map('b64decode') | map('trim') | select | first | default('') }}"
      - "{{ lookup('ansible.builtin.file', secret_copy, errors='ignore') if secret_copy else '' }}"
      - "{{ lookup('ansible.builtin.password', '/dev/null', chars=['ascii_letters', 'digits'], length=43) }}"
  run_once: true
  no_log: true

- name: Make the secret's folder
  ansible.builtin.file:
    path: "{{ secret_path | dirname }}"
    state: directory
    mode: u=rwx,go=

- name: Store {{ secret_path }}
  ansible.builtin.copy:
    dest: "{{ secret_path }}"
    content: "{{ secret_value }}\n"
    mode: u=rw,go=
  diff: false
  no_log: true

# Not counted as changes: a run from a new clone fetches the copy, and leaves the cluster as it was.
- name: Keep a copy on the controller
  # A failure under run_once would drop the other hosts from the run.
  when: secret_copy != '' and inventory_hostname == secret_copier
  delegate_to: localhost
  vars:
    ansible_become: false
  block:
    - name: Make the credentials folder
      ansible.builtin.file:
        path: "{{ secret_copy | dirname }}"
        state: directory
        mode: u=rwx,go=
      changed_when: false

    - name: Keep the credentials out of git
      ansible.builtin.copy:
        dest: "{{ secret_copy | dirname }}/.gitignore"
        content: "*\n"
        force: false
        mode: u=rw,go=
      changed_when: false

    # The plan leaves this mark beside the copy of a secret that wiped nodes are to get back.
    - name: Note that the nodes have the secret
      ansible.builtin.file:
        path: "{{ secret_copy | dirname }}/.{{ secret_copy | basename }}.lost"
        state: absent
      changed_when: false

    - name: Store {{ secret_copy }}
      ansible.builtin.copy:
        dest: "{{ secret_copy }}"
        content: "{{ secret_copied | default(secret_value) }}\n"
        mode: u=rw,go=
      changed_when: false
      diff: false
      no_log: true
