---
check_gate: false
check_fail: true
check_burn: false
check_bundle: ""
