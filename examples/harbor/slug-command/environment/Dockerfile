FROM python:3.12
WORKDIR /app
COPY --chmod=755 slug.sh /usr/local/bin/slug
CMD ["bash"]
