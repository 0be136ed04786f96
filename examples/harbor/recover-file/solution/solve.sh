#!/bin/bash
set -e
git checkout HEAD~1 -- settings.ini
git commit -qm "Bring the settings back"
