from enum import IntEnum

class Effect(IntEnum):
    LOSE = 0
    DELAY = 1
    JITTER = 2
    DUPLICATE = 3
    REORDER = 4
    NOISE = 5
    BIAS = 6
    DRIFT = 7
    QUANTISE = 8
    SAMPLE = 9
    DROPOUT = 10
    REPLACE = 11
    COMMAND = 12
    HARDOVER = 13
    WEAKEN = 14
    SLOW = 15
    GUST = 16
    TURBULENCE = 17
    COEFFICIENT = 18
    BURN = 19
    NETWORK = 20
    SINE = 21
    STEPS = 22
    TABLE = 23
