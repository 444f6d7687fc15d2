# The MediaWiki MCP server. A read gives the revision only on request, under another name than the write takes.
# The wiki's own three-way merge is left out.
token: number
api:
  get-page:
    description: Fetch the source of a wiki page.
    inputSchema:
      type: object
      properties:
        title: {type: string}
        metadata: {type: boolean, default: false, description: Also give the page's latest revision id.}
      required: [title]
    does:
      - read: {title: $address, metadata: true}
        result: {title: $address, latestRevisionId: $number, source: $content}
      - read: {title: $address}
        result: {source: $content}
  update-page:
    description: Replace the source of a wiki page.
    inputSchema:
      type: object
      properties:
        title: {type: string}
        source: {type: string}
        latestId: {type: integer, description: "The revision that your text is based on, to detect an edit conflict."}
        comment: {type: string, description: A summary of the edit.}
      required: [title, source]
    does:
      - write: {title: $address, source: $content, latestId: $number}
        result: &stored {title: $address, latestRevisionId: $number}
        conflict: {code: editconflict, message: Somebody else has edited the page.}
      - write: {title: $address, source: $content}
        result: *stored
