FROM golang:1.26-alpine AS build
ARG VERSION=(devel)
# go.mod names the least patch release, which this image may predate.
ENV CGO_ENABLED=0 GOTOOLCHAIN=auto
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
	go build -buildvcs=false -trimpath -tags nobadger,nomysql,nopgx -o /caddy \
	-ldflags "-s -w -X github.com/caddywpmcp/caddy-wpmcp/internal/mcp.release=$VERSION" ./cmd/caddy

FROM alpine:3
RUN apk add --no-cache ca-certificates mailcap \
	&& adduser -S -D -H -u 10001 caddy \
	&& install -d -o caddy -m 700 /data /config /run/caddy
COPY --from=build /caddy /usr/bin/caddy
COPY packaging/Caddyfile /etc/caddy/Caddyfile
ENV CADDY_ADMIN=unix//run/caddy/admin.sock XDG_DATA_HOME=/data XDG_CONFIG_HOME=/config
USER caddy
VOLUME /data
EXPOSE 80 443 443/udp
CMD ["caddy", "run", "--config", "/etc/caddy/Caddyfile"]
