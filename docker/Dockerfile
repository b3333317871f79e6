# From the repository's root:
#   docker build -f docker/Dockerfile --build-arg VERSION=v1.2.3 -t binlogd .
ARG BUILDER_IMAGE=golang:1.26
ARG BASE_IMAGE=scratch

FROM --platform=$BUILDPLATFORM $BUILDER_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" \
        -o /out/usr/local/bin/binlogd ./cmd/binlogd
# Large transactions wait in /tmp until they commit.
RUN install -d -m 1777 /out/tmp \
    && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ca-certificates.crt

FROM $BASE_IMAGE
COPY --from=build /out/ /
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
ENV PATH=/usr/local/bin:/usr/bin:/bin BINLOGD_ADMIN_LISTEN=:8470
EXPOSE 8470
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["binlogd", "health"]
ENTRYPOINT ["binlogd"]
CMD ["run"]
