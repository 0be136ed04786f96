#!/bin/bash
echo "the tide comes in and the tide goes out" >verse.txt
rm setup.sh
