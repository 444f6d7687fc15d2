# @modelcontextprotocol/server-filesystem. Of several matches the first is changed, and write_file is never refused.
uri: /scratch/{name}
api:
  read_text_file:
    description: Read a file as text, whole or from one end.
    inputSchema:
      type: object
      properties:
        path: {type: string}
        tail: {type: number, description: Only this many lines from the end.}
        head: {type: number, description: Only this many lines from the start.}
      required: [path]
    does:
      - read: {path: $address, head: $head, tail: $tail}
  edit_file:
    description: Replace pieces of a text file, and get a diff of the changes.
    inputSchema:
      type: object
      properties:
        path: {type: string}
        edits:
          type: array
          items:
            type: object
            properties:
              oldText: {type: string, description: The exact text to find.}
              newText: {type: string, description: What takes its place.}
            required: [oldText, newText]
        dryRun: {type: boolean, default: false, description: Only show the diff.}
      required: [path, edits]
    does:
      - edit: {path: $address, edits: [{oldText: $old, newText: $new}], dryRun: $dry_run}
        match: loose
        result: "```diff\n$diff```"
        conflict: "Error: no match was found for this edit:\n$old"
  write_file:
    description: Create a file, or overwrite one without warning.
    inputSchema:
      type: object
      properties: {path: {type: string}, content: {type: string}}
      required: [path, content]
    does:
      - write: {path: $address, content: $content}
        result: Wrote $address.
