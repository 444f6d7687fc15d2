# Anthropic's text editor tool: one tool with several commands. As in its reference code, create refuses a file that exists.
uri: /repo/{name}
api:
  str_replace_based_edit_tool:
    description: View, create and edit files. view numbers the lines, and those numbers are no part of the file.
    inputSchema:
      type: object
      properties:
        command: {type: string, enum: [view, create, str_replace, insert]}
        path: {type: string, description: An absolute path.}
        view_range: {type: array, items: {type: integer}, description: For view. The first and the last line.}
        file_text: {type: string, description: For create.}
        old_str: {type: string, description: For str_replace. It must occur exactly once.}
        new_str: {type: string, description: For str_replace and insert.}
        insert_line: {type: integer, description: For insert. The line after which the text goes.}
      required: [command, path]
    does:
      - read: {command: view, path: $address, view_range: [$from, $to]}
        result: "The lines of $address:\n$numbered"
      - edit: {command: str_replace, path: $address, old_str: $old, new_str: $new}
        result: $address has been edited.
        conflict: "Error: nothing was replaced, as old_str does not occur in $address."
      - insert: {command: insert, path: $address, insert_line: $line, new_str: $new}
        result: $address has been edited.
      - create: {command: create, path: $address, file_text: $content}
        result: $address has been created.
