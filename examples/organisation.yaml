# A policy for several teams. docs/policy.md explains who gets what.

settings:
  valid_for: 3d

servers: # the most that anyone can be given
  files:
    description: Read and write project files
    owner: platform@example.com
    npm: "@modelcontextprotocol/server-filesystem"
    version: 2026.8.31
    args: ["${PROJECT_DIR:-.}"]
    risk: [private_data]
    tools:
      list_directory: read
      read_text_file: read
      write_file:
        access: write
        arguments:
          path: { deny_paths: ["**/.env", "**/secrets/**"] }
  time:
    pypi: mcp-server-time
    version: 2026.10.19
    tools: { get_current_time: read, convert_time: read }
  tracker:
    owner: tools@example.com
    url: https://tracker.example.com/mcp
    headers: { Authorization: "Bearer ${TRACKER_TOKEN}" }
    risk: [untrusted_content, outbound]
    tools:
      search: read
      create_issue: write
      delete_issue: { access: write, decision: ask }

profiles:
  everyone: # no groups and no users, so it applies to all
    servers:
      files: read
      time: all
      tracker: [search, create_issue]
  platform:
    groups: [platform]
    priority: 10
    servers:
      files: { tools: all, version: 2.3.0 } # a canary: this team gets the next version first
      tracker: all
    develop: { paths: ["~/src/**"], loopback: true }
  pilot:
    description: Teams that are still moving to Roster
    groups: [mobile]
    mode: audit
  contractors:
    groups: [contractors]
    priority: 20 # so that a contractor on the mobile team is not in audit mode
    mode: enforce
    deny: [tracker/create_issue, tracker/delete_issue]

guards:
  - name: no-secrets
    actions: [read, write]
    paths: ["**/.env"]
    decision: deny
    message: Use the vault.
