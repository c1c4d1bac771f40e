# `hil bundle` runs this with CC set to the target's compiler, in a copy of this folder.
# -ffp-contract=off forbids fused multiply-adds, so that every processor gives identical results.
CFLAGS = -O2 -g -Wall -ffp-contract=off

liblaw.so: $(wildcard *.c *.h)
	$(CC) $(CFLAGS) -shared -fPIC -fvisibility=hidden -Wl,--no-undefined -o $@ $(filter %.c,$^) -lm
