FROM node:22-bookworm-slim AS playground
WORKDIR /source/playground
COPY playground .
RUN npm ci --ignore-scripts && npm run build

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
COPY --from=playground /source/playground/dist playground/dist
RUN cargo build --release --locked --no-default-features

FROM debian:bookworm-slim
# Webhook receivers and identity providers are verified against these.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/target/release/feedgate /usr/local/bin/
USER 65534:65534
ENV FEEDGATE_LISTEN=0.0.0.0:4000
EXPOSE 4000
ENTRYPOINT ["feedgate"]
CMD ["serve"]
