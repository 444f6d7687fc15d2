# Claude Code's file tools. The harness remembers each read. Edit goes through on a changed file, and Write does not.
uri: /repo/{name}
api:
  Read:
    description: Read a file. Its lines come numbered.
    inputSchema:
      type: object
      properties:
        file_path: {type: string}
        offset: {type: integer, description: The first line to show.}
        limit: {type: integer, description: How many lines to show.}
      required: [file_path]
    does:
      - read: {file_path: $address, offset: $from, limit: $head}
        result: $numbered
  Edit:
    description: Replace an exact piece of a file that you have read. Leave the line numbers out.
    inputSchema:
      type: object
      properties:
        file_path: {type: string}
        old_string: {type: string, description: "It must occur once, unless replace_all is set."}
        new_string: {type: string}
        replace_all: {type: boolean, default: false}
      required: [file_path, old_string, new_string]
    does:
      - edit: {file_path: $address, old_string: $old, new_string: $new, replace_all: $all}
        needs: read
        result: $address has been updated.
        stale: $address has been updated. It also has changes that you have not read.
        conflict: "Error: old_string is not in the file."
  Write:
    description: Write a whole file. Read one that exists first.
    inputSchema:
      type: object
      properties: {file_path: {type: string}, content: {type: string}}
      required: [file_path, content]
    does:
      - write: {file_path: $address, content: $content}
        needs: fresh_read
        result: $address has been written.
        conflict: "Error: the file has changed since you read it. Read it again."
