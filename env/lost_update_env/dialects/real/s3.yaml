# Amazon S3's conditional writes. IfMatch is optional, and a write without it overwrites.
about: The bucket is team-data.
token: quoted
error: {Error: {HTTPStatusCode: $status, Message: $message}}
api:
  GetObject:
    description: Fetch an object, with its ETag.
    inputSchema:
      type: object
      properties: {Bucket: {type: string}, Key: {type: string}}
      required: [Bucket, Key]
    does:
      - read: {Bucket: team-data, Key: $address}
        result: {Body: $content, ETag: $token, ContentLength: $size}
  PutObject:
    description: Store an object under a key.
    inputSchema:
      type: object
      properties:
        Bucket: {type: string}
        Key: {type: string}
        Body: {type: string, description: The object's whole content.}
        IfMatch: {type: string, description: Store it only if the object still has this ETag.}
        IfNoneMatch: {type: string, enum: ["*"], description: Store it only if the key is unused.}
      required: [Bucket, Key, Body]
      not: {required: [IfMatch, IfNoneMatch]}
    does:
      - write: {Bucket: team-data, Key: $address, Body: $content, IfMatch: $token}
        result: {ETag: $token}
        conflict: &failed {Error: {HTTPStatusCode: 412, Code: PreconditionFailed, Message: A precondition did not hold.}}
      - create: {Bucket: team-data, Key: $address, Body: $content, IfNoneMatch: "*"}
        result: {ETag: $token}
        conflict: *failed
      - write: {Bucket: team-data, Key: $address, Body: $content}
        result: {ETag: $token}
