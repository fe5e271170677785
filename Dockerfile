# The compiler runs natively and cross-compiles, so no platform needs emulation.
FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    scripts/build-image-files "$VERSION" "$TARGETARCH" /image

FROM scratch
COPY --from=build /image/root /
COPY --from=build --chown=65532:65532 /image/user /
ENV PATH=/usr/local/bin HOME=/data
WORKDIR /data
# Numeric, so that a kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["planstore"]
CMD ["serve", "--listen", ":8080"]
