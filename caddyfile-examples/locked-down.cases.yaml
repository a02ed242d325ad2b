# What locked-down.caddyfile must do. Try it with:
#   caddy wpmcp policy test --config locked-down.caddyfile locked-down.cases.yaml
defaults:
  roles: editor
  ip: 203.0.113.7

cases:
  - name: Public posts can be read from anywhere
    ip: 198.51.100.9
    tool: get_post
    args: {id: 7}
    expect: allowed

  - name: Private posts cannot be read at all
    tool: get_post
    args: {id: 7}
    target: {status: private}
    expect: refused
    reason: tier_not_allowed

  - name: Nor can posts with a password
    tool: get_post
    args: {id: 7}
    target: {password: letmein}
    expect: refused
    reason: tier_not_allowed

  - name: Users are not listed, even to an administrator
    roles: administrator
    tool: list_users
    expect: refused
    reason: tool_not_offered

  - name: Drafts are written from the office
    tool: create_post
    args: {title: Spring sale}
    expect: allowed
    needs: write

  - name: Drafts are not written from elsewhere
    ip: 198.51.100.9
    tool: create_post
    args: {title: Spring sale}
    expect: refused
    reason: untrusted_address

  - name: A token for reading writes nothing
    tiers: read
    tool: update_post
    args: {id: 7, title: Summer sale}
    target: {status: draft}
    expect: refused
    reason: tier_not_granted

  - name: A person approves publishing
    door: oauth
    tool: update_post
    args: {id: 7, status: publish}
    target: {status: draft}
    expect: waits
    needs: [write, publish]

  - name: A person approves an edit of a live page
    tool: update_post
    args: {id: 7, content: "<!-- wp:paragraph --><p>Closed today.</p><!-- /wp:paragraph -->"}
    target: {type: page, status: publish}
    expect: waits

  - name: Without publish, an edit of a live post is only proposed
    tiers: [read, write]
    tool: update_post
    args: {id: 7, title: Summer sale}
    target: {status: publish}
    expect: proposed

  - name: No script gets in, even into a draft
    roles: administrator
    tool: create_post
    args: {title: Offer, content: "<!-- wp:html --><script>alert(1)</script><!-- /wp:html -->"}
    expect: refused
    reason: tier_not_allowed

  - name: Nothing is deleted for good
    roles: administrator
    tool: delete_post
    args: {id: 7, confirm: true}
    expect: refused
    reason: tool_not_offered

  - name: Application passwords do not work
    door: app_password
    tool: list_posts
    expect: refused
    reason: door_closed

  - name: Subscribers cannot connect
    roles: subscriber
    tool: list_posts
    expect: refused
    reason: missing_capability
