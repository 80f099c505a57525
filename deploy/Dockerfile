# From the repository's root: docker build -f deploy/Dockerfile -t mayfly .

# Any image with Go on its PATH will do: the steps need no shell.
ARG BUILDER_IMAGE=golang:1.26

FROM ${BUILDER_IMAGE} AS build
ENV CGO_ENABLED=0
# An empty folder, to become /data: a new volume takes its owner from the image.
WORKDIR /out/data
WORKDIR /src
COPY go.mod go.sum ./
RUN ["go", "mod", "download"]
COPY . .
# What "mayfly version" says. It goes through GOFLAGS, since only a shell would expand it in RUN.
ARG VERSION
ENV GOFLAGS="'-ldflags=-s -w -X github.com/mayfly/mayfly/node.Version=${VERSION}'"
RUN ["go", "build", "-trimpath", "-o", "/out/mayfly", "./cmd/mayfly"]

FROM scratch
COPY --from=build /out/mayfly /usr/local/bin/mayfly
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
# The peer port stays on loopback until a cluster sets it, with a secret.
ENV PATH=/usr/local/bin \
    MAYFLY_DIR=/data \
    MAYFLY_LISTEN=0.0.0.0:6379 \
    MAYFLY_HTTP_LISTEN=0.0.0.0:8379
VOLUME /data
EXPOSE 6379 7379 7379/udp 8379 26379
HEALTHCHECK --interval=5s --timeout=5s --start-period=30s CMD ["mayfly", "health"]
ENTRYPOINT ["mayfly"]
CMD ["serve"]
