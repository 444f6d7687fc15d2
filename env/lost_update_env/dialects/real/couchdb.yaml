# CouchDB. The revision may travel among the document's fields or beside them, and a write without it is refused.
about: The database is settings.
token: counted-hash
error: {status: $status, reason: $message}
api:
  get_document:
    description: Fetch a document. Its fields include _id and _rev.
    inputSchema:
      type: object
      properties: {db: {type: string}, docid: {type: string}}
      required: [db, docid]
    does:
      - read: {db: settings, docid: $address}
        result: {_id: $address, _rev: $token, ...: $object}
  put_document:
    description: Store a whole document. For one that exists, give its revision as _rev in the document, or as rev.
    inputSchema:
      type: object
      properties: {db: {type: string}, docid: {type: string}, doc: {type: object}, rev: {type: string}}
      required: [db, docid, doc]
    does:
      - write: {db: settings, docid: $address, doc: {_id: $echo, _rev: $token, ...: $object}}
        result: &stored {ok: true, id: $address, rev: $token}
        conflict: &conflict {error: conflict, reason: The update conflicts with the stored document.}
      - write: {db: settings, docid: $address, doc: {_id: $echo, ...: $object}, rev: $token}
        result: *stored
        conflict: *conflict
      - create: {db: settings, docid: $address, doc: {_id: $echo, ...: $object}}
        result: *stored
        conflict: *conflict
