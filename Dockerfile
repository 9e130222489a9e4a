FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

# With a folder that has the binary already: docker build --build-context binary=FOLDER
FROM scratch AS binary
COPY --from=build /source/target/release/lapwing /lapwing

FROM docker.io/library/debian:bookworm-slim AS plain
# What is installed here is what the model's commands and MCP servers can use.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git jq python3 tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 lapwing \
    && install -d -o lapwing -g lapwing -m 700 /data
COPY --from=docker.io/library/node:24-bookworm-slim /usr/local /usr/local
COPY --from=ghcr.io/astral-sh/uv:0.9 /uv /uvx /usr/local/bin/
COPY --from=binary /lapwing /usr/local/bin/lapwing
USER lapwing
ENV LAPWING_HOME=/data
VOLUME /data
ENTRYPOINT ["tini", "--", "lapwing"]
CMD ["run"]

# For pages that need JavaScript: docker build --target browser
FROM plain AS browser
USER root
RUN apt-get update \
    && apt-get install -y --no-install-recommends chromium fonts-liberation fonts-noto-color-emoji \
    && rm -rf /var/lib/apt/lists/*
USER lapwing

# The last stage is the default.
FROM plain
