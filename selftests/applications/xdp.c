// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An XDP program for each action. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/ip.h>
#include <linux/udp.h>

#define PROGRAM __attribute__((section("xdp"), used))
#define UDP 17

struct frame {
	struct ethhdr ethernet;
	struct iphdr ip;
	struct udphdr udp;
} __attribute__((packed));

/* Addresses a datagram to its sender, which keeps its checksums right. Tells whether it was one. */
static __always_inline int turn_round(struct xdp_md *context)
{
	struct frame *frame = (struct frame *)(long)context->data, old;

	if ((void *)(frame + 1) > (void *)(long)context->data_end || frame->ip.version != 4 ||
	    frame->ip.protocol != UDP)
		return 0;
	old = *frame;
	__builtin_memcpy(frame->ethernet.h_dest, old.ethernet.h_source, ETH_ALEN);
	__builtin_memcpy(frame->ethernet.h_source, old.ethernet.h_dest, ETH_ALEN);
	frame->ip.saddr = old.ip.daddr;
	frame->ip.daddr = old.ip.saddr;
	frame->udp.source = old.udp.dest;
	frame->udp.dest = old.udp.source;
	return 1;
}

PROGRAM int pass(void)
{
	return XDP_PASS;
}

PROGRAM int drop(void)
{
	return XDP_DROP;
}

PROGRAM int bounce(struct xdp_md *context)
{
	return turn_round(context) ? XDP_TX : XDP_PASS;
}

PROGRAM int redirect(struct xdp_md *context)
{
	int (*redirect_to)(__u32 interface, __u64 flags) = (void *)BPF_FUNC_redirect;

	return turn_round(context) ? redirect_to(context->ingress_ifindex, 0) : XDP_PASS;
}
