# Builds the Debian package, and installs it in a fresh image. See docs/install.md.
ARG BASE=docker.io/library/debian:12-slim

FROM $BASE AS build
WORKDIR /source
COPY scripts/deps scripts/
RUN scripts/deps build package
COPY . .
RUN make package

FROM $BASE
# The package's configuration and password are for systemd, and no image may hold a password.
RUN --mount=from=build,source=/source/build,target=/build \
    groupadd --gid 10001 headrace && \
    useradd --uid 10001 --gid headrace --home-dir /var/lib/headrace --shell /usr/sbin/nologin headrace && \
    apt-get update && \
    apt-get install -y --no-install-recommends /build/headrace_*.deb ca-certificates && \
    rm -r /etc/headrace /var/lib/apt/lists/*

USER 10001:10001
ENV HEADRACE_DATA_DIR=/var/lib/headrace HEADRACE_LISTEN=0.0.0.0
VOLUME /var/lib/headrace
EXPOSE 5672 1883 61613 5222 9324 15672
HEALTHCHECK --interval=10s --timeout=5s --start-period=1m CMD ["headrace", "health", "--alive"]
ENTRYPOINT ["headrace"]
CMD ["serve"]
