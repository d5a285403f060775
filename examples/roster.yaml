# A policy for `roster policy apply` or `PUT /v1/policy`. What it does not list is denied.

settings:
  recheck: 24h # the latest that a change arrives, if the long poll is cut off
  valid_for: 7d # how long a machine works without reaching the registry

servers:
  # A developer puts `roster run files` in their AI tool.
  files:
    description: Read project files
    owner: platform@example.com
    npm: "@modelcontextprotocol/server-filesystem"
    version: 2026.8.31 # exact: ranges and tags are refused
    args: ["${PROJECT_DIR:-.}"] # expanded on each machine
    tools: # write_file, and any tool that a later version adds, stays hidden
      list_directory: read
      read_text_file: read
