# Elasticsearch. The token is a pair, of which only the sequence number moves. Both are optional.
about: The index is settings.
token: number
error: {error: {reason: $message}, status: $status}
api:
  get_document:
    description: Fetch a document by its id.
    inputSchema:
      type: object
      properties: {index: {type: string}, id: {type: string}}
      required: [index, id]
    does:
      - read: {index: settings, id: $address}
        result: {_id: $address, _version: 3, _seq_no: $number, _primary_term: 1, found: true, _source: $object}
  index_document:
    description: Store a whole document under an id.
    inputSchema:
      type: object
      properties:
        index: {type: string}
        id: {type: string}
        document: {type: object}
        if_seq_no: {type: integer, description: Only if the document has this sequence number.}
        if_primary_term: {type: integer, description: Only if the document has this primary term.}
      required: [index, id, document]
      dependentRequired: {if_seq_no: [if_primary_term], if_primary_term: [if_seq_no]}
    does:
      - write: {index: settings, id: $address, document: $object, if_seq_no: $number, if_primary_term: 1}
        result: &stored {_id: $address, result: updated, _seq_no: $number, _primary_term: 1}
        conflict:
          error:
            type: version_conflict_engine_exception
            reason: "[$address]: you gave seqNo [$sent], and the document is at seqNo [$number] and primary term [1]"
          status: 409
      - write: {index: settings, id: $address, document: $object}
        result: *stored
