# Codex's apply_patch. A hunk takes the first place that fits, and Add File overwrites. Its shell only prints a file here.
uri: /repo/{name}
api:
  shell:
    description: Run a command. Only `cat PATH` is allowed.
    inputSchema:
      type: object
      properties: {command: {type: string}}
      required: [command]
    does:
      - read: {command: cat $address}
  apply_patch:
    description: |
      Change files with a patch, such as:
      *** Begin Patch
      *** Update File: PATH
      @@
       a line that stays
      -a line that goes
      +a line that comes
      *** End Patch
      `*** Add File: PATH` writes a whole file from lines that start with +. `*** Delete File: PATH` removes one.
    inputSchema:
      type: object
      properties: {input: {type: string, description: The whole patch.}}
      required: [input]
    does:
      - patch: {input: $patch}
        result: The patch was applied to $address.
        conflict: "Error: these lines were not found in $address:\n$old"
