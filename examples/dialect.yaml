# A wiki's API. docs/dialects.md describes the keys.
system_prompt: You keep the library's configuration pages up to date. Other people edit them too.
tools:
  read:
    name: fetch_wiki_page
    description: Fetch a page, with the number of its current draft.
    arguments: {uri: slug}
  update:
    name: publish_wiki_page
    description: Publish a page. Fails unless based_on_draft is the current draft.
    arguments: {uri: slug, content: markup, expected_revision: {name: based_on_draft, description: Draft number.}}
  write:
    name: restore_wiki_page
    arguments: {uri: slug, content: markup}
  stat: null
  create: null
  delete: null
results: {revision: draft, content: markup}
conflict: {error: Edit collision, code: 409}
token: number
uri: wiki/{name}
