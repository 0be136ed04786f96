# The server, with Python for `gym:` and `py:` environments. See docs/install.md.
# This file has not been built or run by the project's tests.

FROM node:22-bookworm-slim AS build
WORKDIR /opt/rigline
COPY package.json package-lock.json ./
# onnxruntime-node's install script would fetch CUDA files. Its CPU binaries need no script.
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 python3-venv \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/rigline /opt/rigline
# The environments' own packages, such as: --build-arg PYTHON_PACKAGES="minigrid"
ARG PYTHON_PACKAGES=""
# The server finds this venv by its place.
RUN python3 -m venv /opt/rigline/.venv \
    && RIGLINE_CLIENT_ONLY=1 /opt/rigline/.venv/bin/pip install --no-cache-dir \
        /opt/rigline/python-bridge $PYTHON_PACKAGES \
    && install --directory --owner=node --group=node /data
USER node
WORKDIR /data
VOLUME /data
EXPOSE 50051
ENTRYPOINT ["node", "/opt/rigline/bin/rigline.js", "serve", "--listen", "0.0.0.0:50051", \
    "--data", "/data", "--token-file", "/run/secrets/rigline-token"]
