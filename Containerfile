# podman build --format docker -t railsight .      (or: docker build -f Containerfile -t railsight .)
# podman run --network host -v railsight-state:/var/lib/railsight -v /etc/railsight:/etc/railsight:ro railsight \
#     serve --input udp://0.0.0.0:2368 --config /etc/railsight/settings.toml
FROM python:3.12-slim

COPY . /src
RUN pip install --no-cache-dir /src && rm -r /src

# The kernels are compiled for x86-64-v3, so that any host of the last ten years finds them in the cache.
# On another architecture, give --build-arg CPU=generic.
ARG CPU=x86-64-v3
ENV NUMBA_CACHE_DIR=/var/cache/railsight NUMBA_CPU_NAME=$CPU NUMBA_CPU_FEATURES=""
ENV RAILSIGHT_STATE=/var/lib/railsight
RUN useradd --system railsight && install -d -o railsight $NUMBA_CACHE_DIR $RAILSIGHT_STATE
USER railsight
RUN railsight compile

ENV RAILSIGHT_OUTPUT=tcp://0.0.0.0:5556 RAILSIGHT_HTTP=0.0.0.0:8080 RAILSIGHT_BACKEND=cpu
# A held brake is kept here. Give it a named volume, so that it outlasts the container too.
VOLUME /var/lib/railsight
EXPOSE 5556 8080
# Liveness, and not readiness: a restart does not clean a covered window.
HEALTHCHECK --interval=5s --start-period=30s CMD ["railsight", "health", "http://127.0.0.1:8080/livez"]
ENTRYPOINT ["railsight"]
CMD ["serve"]
