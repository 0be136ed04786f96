"""Does a curriculum help SAC with a sparse reward, beyond what five demonstrations do?"""
