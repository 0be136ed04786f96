FROM python:3.12
WORKDIR /app
RUN mkdir inner && seq 1 400 | sha256sum | cut -c 1-12 | base64 >inner/word.b64 \
 && tar -cf - inner | gzip >layer && tar -czf parcel.bin layer && rm -r inner layer
