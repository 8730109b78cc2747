---
- name: Release the hold on the kernel
  rackrail.vllm.upgrade_step:
    state: released
  register: machine_released

- name: Install the security updates
  environment:
    no_proxy: "{{ machine_released.no_proxy }}"
    # The reboot restarts everything, once the doors have finished their requests.
    NEEDRESTART_SUSPEND: "1"
  block:
    - name: Install them with apt  # noqa: package-latest
      ansible.builtin.apt:
        name: "{{ machine_updates }}"
        state: latest
        only_upgrade: true
        install_recommends: false
        fail_on_autoremove: true
        policy_rc_d: 101
        lock_timeout: 600
      when: machine_released.manager == 'apt'

    - name: Install them with dnf  # noqa: package-latest
      ansible.builtin.dnf:
        name: "{{ machine_updates }}"
        state: latest
        update_only: true
        use_backend: dnf4
        lock_timeout: 600
      when: machine_released.manager == 'dnf'
