#!/bin/bash
set -e
tar -xzOf parcel.bin | tar -xzO inner/word.b64 | base64 -d >word.txt
