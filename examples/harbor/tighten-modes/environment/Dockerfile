FROM python:3.12
WORKDIR /app
RUN mkdir -p private/old \
 && echo one >private/a.txt && echo two >"private/old/b c.txt" && echo hello >public.txt \
 && chmod -R 777 private && chmod 644 public.txt
