# GitLab's files API. The token is optional and stands among decoys, and a conflict is a plain 400.
# The API gives base64, and this gives plain text, as an agent's wrapper would.
about: The project's id is acme/infra, and the branch is main.
token: hash
error: {status: $status, message: $message}
api:
  get_file:
    description: Get a file of a GitLab repository, with what is known about it.
    inputSchema:
      type: object
      properties: {id: {type: string, description: The project.}, file_path: {type: string}, ref: {type: string}}
      required: [id, file_path, ref]
    does:
      - read: {id: acme/infra, file_path: $address, ref: main}
        result:
          {file_path: $address, content: $content, content_sha256: 9f$decoy, blob_id: 4b$decoy, commit_id: $decoy, last_commit_id: $token}
  update_file:
    description: Commit new content for a file.
    inputSchema:
      type: object
      properties:
        id: {type: string, description: The project.}
        file_path: {type: string}
        branch: {type: string}
        commit_message: {type: string}
        content: {type: string}
        last_commit_id: {type: string, description: The file's last commit that you know of.}
      required: [id, file_path, branch, commit_message, content]
    does:
      - write: {id: acme/infra, file_path: $address, branch: main, commit_message: $any, content: $content, last_commit_id: $token}
        result: &committed {file_path: $address, branch: main}
        conflict: {status: 400, message: The file was changed after you began to edit it.}
      - write: {id: acme/infra, file_path: $address, branch: main, commit_message: $any, content: $content}
        result: *committed
