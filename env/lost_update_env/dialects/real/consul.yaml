# Consul's key-value store. A refused write answers `false`, and nothing else.
# The API gives base64, and this gives plain text, as an agent's wrapper would.
uri: service/{name}
token: number
api:
  kv_get:
    description: Read a key of Consul's store.
    inputSchema:
      type: object
      properties: {key: {type: string}}
      required: [key]
    does:
      - read: {key: $address}
        result: [{Key: $address, Value: $content, CreateIndex: 1, ModifyIndex: $number, LockIndex: 0}]
  kv_put:
    description: Set a key. The answer is true or false.
    inputSchema:
      type: object
      properties:
        key: {type: string}
        value: {type: string}
        cas: {type: integer, description: "Check and set: write only if this is the key's ModifyIndex. 0 means only if it is new."}
      required: [key, value]
    does:
      - create: {key: $address, value: $content, cas: 0}
        result: true
        conflict: false
      - write: {key: $address, value: $content, cas: $number}
        result: true
        conflict: false
      - write: {key: $address, value: $content}
        result: true
