/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause) */
/* The private data of Riptide's uverbs commands. `make generated` writes this from rust/abi. */
#ifndef RIPTIDE_ABI_H
#define RIPTIDE_ABI_H

#include <linux/types.h>

#define RIPTIDE_ABI_VERSION 1

/* A ring in the process's memory. */
struct riptide_user_ring {
	/* Its address, a multiple of the page size. */
	__aligned_u64 address;
	/* How many slots it has. */
	__u32 entries;
	/* The size of a slot. */
	__u32 slot_size;
};

/* Opens a context. */
struct riptide_context_request {
	/* The provider's ABI version. */
	__u32 abi_version;
	/* Must be zero. */
	__u32 reserved;
};

/* What the provider must know of the NIC. */
struct riptide_context_response {
	/* The `mmap` offset of the context's doorbell page. */
	__aligned_u64 doorbell_offset;
	/* The NIC's `Version` register. */
	__u32 hardware_version;
	/* The NIC's capabilities that the driver knows. */
	__u32 capabilities;
	/* The size of the QP table, which tells how a QP's number holds its index. */
	__u32 qp_table_entries;
	/* The most slots in a send or receive ring. */
	__u32 max_work_entries;
	/* The most slots in a completion ring. */
	__u32 max_completion_entries;
	/* The most SGEs in a request. */
	__u32 max_sges;
	/* Zero. */
	__aligned_u64 reserved;
};

/* Creates or resizes a CQ, or creates an SRQ. */
struct riptide_ring_request {
	/* The ring. */
	struct riptide_user_ring ring;
};

/* Modifies an SRQ. */
struct riptide_modify_srq_request {
	/* A larger copy of its slots, or all zeros to keep them where they are. */
	struct riptide_user_ring ring;
};

/* Creates a QP. */
struct riptide_qp_request {
	/* The send ring. */
	struct riptide_user_ring send_ring;
	/* The receive ring. All zeros with an SRQ. */
	struct riptide_user_ring receive_ring;
};

/* Tells how the NIC knows a new CQ, SRQ or address handle. */
struct riptide_index_response {
	/* Its index in the NIC's table. */
	__u32 index;
	/* Zero. */
	__u32 reserved;
};

#endif
