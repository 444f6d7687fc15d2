# A file that has tasks here plays these. The others get drawn ones.
- leave_out: "*.py"

- file: values.yaml
  instruction: Traffic is up. Run five replicas of the API.
  change: {old: "replicaCount: 3", new: "replicaCount: 5"}
  rival: {old: "tag: 2.3.1", new: "tag: 2.4.0"}

- file: values.yaml
  instruction: The import ran out of memory. Raise the memory limit to 768Mi.
  change: {old: "memory: 512Mi", new: "memory: 768Mi"}

- file: values.yaml
  instruction: Add search.example.com to the ingress hosts.
  change:
    old: "    - catalogue.example.com\n"
    new: "    - catalogue.example.com\n    - search.example.com\n"
  rival: {old: "enabled: false", new: "enabled: true"}

- file: runbook.md
  instruction: Add "[ ] Take a backup of the database" to the list under Before a release.
  change:
    old: "- [ ] Rebuild the search index\n"
    new: "- [ ] Rebuild the search index\n- [ ] Take a backup of the database\n"
  rival: {old: "it is read at night.", new: "it is read at night, on a phone."}

- file: runbook.md
  instruction: We get too many false alarms. Alert only after 5 failed probes.
  change: {old: "| Failed probes | 3 |", new: "| Failed probes | 5 |"}
