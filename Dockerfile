FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM docker.io/library/debian:bookworm-slim
# What is installed here is what the model's commands can use.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl jq python3 tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 lapwing \
    && install -d -o lapwing -g lapwing -m 700 /data
COPY --from=build /source/target/release/lapwing /usr/local/bin/lapwing
USER lapwing
ENV LAPWING_HOME=/data
VOLUME /data
ENTRYPOINT ["tini", "--", "lapwing"]
CMD ["run"]
