# `hil bundle` runs this with CC set to the target's compiler, in a copy of this folder.
# Without contraction into fused multiply-adds, every processor gives the same bits.
CFLAGS = -O2 -g -Wall -ffp-contract=off

liblaw.so: $(wildcard *.c *.h)
	$(CC) $(CFLAGS) -shared -fPIC -fvisibility=hidden -Wl,--no-undefined -o $@ $(filter %.c,$^) -lm
