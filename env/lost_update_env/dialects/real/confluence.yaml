# Confluence's REST API, version 2. A write names the version that it makes: the one that was read, plus one.
error: {errors: [{status: $status, title: $message}]}
api:
  get_page:
    description: Get a Confluence page by its id.
    inputSchema:
      type: object
      properties: {id: {type: string}}
      required: [id]
    does:
      - read: {id: $address}
        result:
          id: $address
          status: current
          title: Team settings
          version: {number: $number}
          body: {storage: {representation: storage, value: $content}}
  update_page:
    description: Replace a Confluence page.
    inputSchema:
      type: object
      properties:
        id: {type: string}
        status: {type: string, enum: [current, draft]}
        title: {type: string}
        body:
          type: object
          properties: {representation: {type: string, enum: [storage]}, value: {type: string}}
          required: [representation, value]
        version:
          type: object
          properties:
            number: {type: integer, description: One more than the page's current version.}
            message: {type: string}
          required: [number]
      required: [id, status, title, body, version]
    does:
      - write:
          id: $address
          status: current
          title: Team settings
          body: {representation: storage, value: $content}
          version: {number: $number+1}
        result: {id: $address, version: {number: $number}}
        conflict: {errors: [{status: 409, title: An update must count the version up. The current one is $number.}]}
