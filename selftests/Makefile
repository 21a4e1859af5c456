# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The test programs that play a C user.

out := ../build/selftests
CFLAGS := -std=gnu11 -O2 -g -Wall -Wextra -Werror -D_GNU_SOURCE -I../include/uapi

.PHONY: all tidy
all: $(out)/verbs $(out)/allreduce

$(out)/verbs: $(patsubst verbs/%.c,$(out)/%.o,$(wildcard verbs/*.c))
	$(CC) -o $@ $^ -libverbs -lpthread

$(out)/%.o: verbs/%.c verbs/harness.h ../include/uapi/rdma/riptide-abi.h
	@mkdir -p $(out)
	$(CC) $(CFLAGS) -c -o $@ $<

$(out)/allreduce: applications/allreduce.c
	@mkdir -p $(out)
	mpicc $(CFLAGS) -o $@ $<

tidy:
	clang-tidy --quiet */*.c -- $(CFLAGS) $$(mpicc --showme:compile)
