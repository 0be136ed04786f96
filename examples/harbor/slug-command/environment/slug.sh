#!/bin/bash
echo "$1" | tr " " -
