#!/bin/bash
set -e
find private -type d -exec chmod 700 {} +
find private -type f -exec chmod 600 {} +
