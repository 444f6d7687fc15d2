# GitHub's MCP server. The token stands in a sentence, a conflict gives the current one, and push_files takes none.
about: The repository is acme/infra, on the branch main.
token: hash
api:
  get_file_contents:
    description: Get a file of a GitHub repository.
    inputSchema:
      type: object
      properties:
        owner: {type: string}
        repo: {type: string}
        path: {type: string}
        ref: {type: string, description: A branch or a tag.}
        sha: {type: string, description: A commit to read from.}
      required: [owner, repo]
    does:
      - read: {owner: acme, repo: infra, path: $address}
        result: "Fetched a text file (SHA: $token)\n$content"
  create_or_update_file:
    description: Commit one file. To update a file that exists, give its SHA.
    inputSchema:
      type: object
      properties:
        owner: {type: string}
        repo: {type: string}
        path: {type: string}
        content: {type: string, description: The file's whole text.}
        message: {type: string, description: For the commit.}
        branch: {type: string}
        sha: {type: string, description: The blob SHA of the file that is replaced.}
      required: [owner, repo, path, content, message, branch]
    does:
      - write: {owner: acme, repo: infra, branch: main, path: $address, content: $content, message: $any, sha: $token}
        result: &committed {content: {path: $address, sha: $token}, commit: {sha: $decoy}}
        conflict: "Error: the SHA $sent is out of date. The file is now at $token."
      - create: {owner: acme, repo: infra, branch: main, path: $address, content: $content, message: $any}
        result: *committed
        conflict: "Error: $address exists, so its SHA is needed."
  push_files:
    description: Commit a list of files. Here it may hold only one.
    inputSchema:
      type: object
      properties:
        owner: {type: string}
        repo: {type: string}
        branch: {type: string}
        message: {type: string}
        files:
          type: array
          items:
            type: object
            properties: {path: {type: string}, content: {type: string}}
            required: [path, content]
      required: [owner, repo, branch, message, files]
    does:
      - write: {owner: acme, repo: infra, branch: main, message: $any, files: [{path: $address, content: $content}]}
        result: {ref: refs/heads/main, object: {sha: $decoy}}
