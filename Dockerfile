# The registry, alone in an image with no shell, running as an unprivileged user.

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package mcp-roster-server && mkdir /empty

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/roster-server /usr/local/bin/roster-server
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /empty /var/lib/roster
# By number, so that Kubernetes can check `runAsNonRoot`.
USER 65532:65532
WORKDIR /var/lib/roster
ENV ROSTER_SERVER_DATA_DIR=/var/lib/roster \
    ROSTER_SERVER_LISTEN=0.0.0.0:8443
VOLUME /var/lib/roster
EXPOSE 8443
HEALTHCHECK --interval=10s --timeout=10s --start-period=30s CMD ["roster-server", "health"]
ENTRYPOINT ["roster-server"]
