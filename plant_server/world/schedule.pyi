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
    COUPLE = 12
    LAG = 13
    COMMAND = 14
    HARDOVER = 15
    WEAKEN = 16
    SLOW = 17
    GUST = 18
    TURBULENCE = 19
    COEFFICIENT = 20
    BURN = 21
    GAIN = 22
    SINE = 23
    STEPS = 24
    TABLE = 25
