FROM python:3.12
WORKDIR /app
ENV GIT_AUTHOR_NAME=dev GIT_AUTHOR_EMAIL=dev@example.com \
    GIT_COMMITTER_NAME=dev GIT_COMMITTER_EMAIL=dev@example.com
ARG GIT_AUTHOR_DATE="2024-01-01T12:00:00Z"
ARG GIT_COMMITTER_DATE=$GIT_AUTHOR_DATE
RUN git init -q -b main \
 && echo "port = 80" >settings.ini && git add . && git commit -qm "Add settings" \
 && echo "port = 8443" >settings.ini && git commit -qam "Move to another port" \
 && git rm -q settings.ini && echo "A service." >README && git add . && git commit -qm "Tidy up"
