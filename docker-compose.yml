# Two replicas of the registry on one PostgreSQL. docs/operations.md says how to use it.

name: roster

x-replica: &replica
  build: .
  environment:
    ROSTER_SERVER_DATABASE_URL: postgres://roster@localhost/roster?host=/run/postgresql
    ROSTER_SERVER_PUBLIC_URL: ${ROSTER_PUBLIC_URL:-https://localhost:8443}
  volumes:
    # It holds the key file, which replicas must share.
    - data:/var/lib/roster
    - socket:/run/postgresql
  depends_on:
    postgres:
      condition: service_healthy
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Each machine holds a connection.
  ulimits:
    nofile: 65536
  # Requests in flight get 25 s.
  stop_grace_period: 30s
  restart: unless-stopped

services:
  registry:
    <<: *replica
    ports: ["${ROSTER_BIND:-127.0.0.1}:8443:8443"]

  replica:
    <<: *replica
    ports: ["${ROSTER_BIND:-127.0.0.1}:8444:8443"]

  postgres:
    image: postgres:17-bookworm
    # Only containers that mount its socket can reach it, so there is no password to keep.
    network_mode: none
    environment:
      POSTGRES_USER: roster
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - database:/var/lib/postgresql/data
      - socket:/run/postgresql
    healthcheck:
      # Over TCP, since the server that sets up a new database answers on the socket too.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=roster]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  data:
  database:
  socket:
