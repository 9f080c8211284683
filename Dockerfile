# The images of `cargo xtask images`, for systems that cannot build Linux programs, such as a Mac:
#
#   docker build --target redis-operator --tag localhost/deckhand/redis-operator:0.1.0 .
#
# The builder needs Rust, a C compiler, a static glibc and the public root certificates.
ARG BUILDER=docker.io/library/rust:1.95-bookworm

FROM ${BUILDER} AS build
ARG PROFILE=release
WORKDIR /src
COPY . .
# All five at once, so that the other targets reuse this stage.
# .cargo/config.toml makes the binaries static, and puts them under the name of the host's target.
RUN cargo build --locked --profile "${PROFILE}" --bins \
        -p serving-cert -p vault-operator -p secret-reloader -p redis-operator -p db-inspector \
    && mkdir /out \
    && find "target/$(rustc --print host-tuple)" -mindepth 2 -maxdepth 2 -type f -perm -u+x -exec cp {} /out \;

FROM scratch AS base
LABEL org.opencontainers.image.licenses=Apache-2.0 org.opencontainers.image.version=0.1.0
ENV PATH=/usr/local/bin
USER 65532:65532

FROM base AS base-with-roots
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/

FROM base AS serving-cert
LABEL org.opencontainers.image.title=serving-cert
COPY --from=build /out/serving-cert /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/serving-cert"]

FROM base-with-roots AS vault-operator
LABEL org.opencontainers.image.title=vault-operator
COPY --from=build /out/vault-operator /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/vault-operator"]

FROM base-with-roots AS secret-reloader
LABEL org.opencontainers.image.title=secret-reloader
COPY --from=build /out/secret-reloader /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/secret-reloader"]

FROM base-with-roots AS redis-operator
LABEL org.opencontainers.image.title=redis-operator
COPY --from=build /out/redis-operator /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/redis-operator"]

FROM base-with-roots AS db-inspector
LABEL org.opencontainers.image.title=db-inspector
COPY --from=build /out/db-inspector /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/db-inspector"]
