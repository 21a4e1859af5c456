/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What bindgen reads: the kernel's headers, and functions that stand in for the
 * macros and inline functions in them.
 */
#ifndef RUST_RDMA_HELPERS_H
#define RUST_RDMA_HELPERS_H

#include <linux/netfilter.h>
#include <linux/pci.h>
#include <linux/random.h>
#include <linux/rtnetlink.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_verbs.h>
#include <rdma/iter.h>
#include <rdma/uverbs_ioctl.h>

#include "../../include/linux/riptide.h"
#include "net_helpers.h"

enum {
	RUST_RDMA_ROCE_V2_PORT = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP | RDMA_CORE_PORT_RAW_PACKET,
};

enum {
	RUST_RDMA_REGION_ATTACHMENT = UVERBS_ID_DRIVER_NS,
	RUST_RDMA_QP_ATTACHMENT,
	RUST_RDMA_METHOD_CREATE = UVERBS_ID_DRIVER_NS,
	RUST_RDMA_METHOD_MODIFY,
	RUST_RDMA_METHOD_DESTROY,
	RUST_RDMA_ATTR_HANDLE = UVERBS_ID_DRIVER_NS_WITH_UHW,
	RUST_RDMA_ATTR_REGION,
	RUST_RDMA_ATTR_QP,
};

struct rust_rdma_attachment {
	struct uverbs_object_def object;
	struct uverbs_obj_idr_type type;
	const struct uverbs_method_def *method_list[3];
	struct uverbs_method_def methods[3];
};

struct rust_rdma_attachments {
	struct uapi_definition definitions[3];
	struct rust_rdma_attachment kinds[2];
};

typedef int (*rust_rdma_method)(struct uverbs_attr_bundle *);
typedef int (*rust_rdma_destructor)(struct ib_uobject *, enum rdma_remove_reason,
				    struct uverbs_attr_bundle *);
typedef ssize_t (*rust_rdma_show)(struct device *, struct device_attribute *, char *);
typedef ssize_t (*rust_rdma_store)(struct device *, struct device_attribute *, const char *,
				   size_t);

void rust_rdma_init_attachment(struct rust_rdma_attachments *all, u16 id, rust_rdma_method create,
			       rust_rdma_method modify, rust_rdma_destructor destroy);
struct ib_uobject *rust_rdma_bundle_object(struct uverbs_attr_bundle *bundle, u16 id);
struct ib_udata *rust_rdma_bundle_udata(struct uverbs_attr_bundle *bundle);

void rust_rdma_init_attribute(struct device_attribute *attribute, const char *name,
			      rust_rdma_show show, rust_rdma_store store);
void rust_rdma_init_group(struct attribute_group *group, const char *name, struct attribute **list);
ssize_t rust_rdma_emit(char *page, u32 value);

void *rust_rdma_debugfs_create(const char *folder, const char *file, void *source);
void rust_rdma_debugfs_remove(void *folder);

void rust_rdma_init_work(struct delayed_work *work, work_func_t run, void *class);
void rust_rdma_queue_work(struct delayed_work *work);
void rust_rdma_queue_later(struct delayed_work *work, u32 milliseconds);

void rust_rdma_pci_set_handlers(void *driver, const struct pci_error_handlers *handlers,
				void (*shutdown)(struct pci_dev *));

struct ib_device *rust_rdma_alloc_device(size_t size);
struct device *rust_rdma_device_of(struct ib_device *device);
struct ib_device *rust_rdma_device_from(struct device *device);
void rust_rdma_init_device(struct ib_device *device, struct device *parent,
			   const struct net_device *netdev);
void rust_rdma_query_link(struct ib_device *device, struct ib_port_attr *attr);
struct ib_ucontext *rust_rdma_udata_context(struct ib_udata *udata);
int rust_rdma_no_udata_io(struct ib_udata *udata);
bool rust_rdma_has_raw_cap(struct ib_udata *udata);
bool rust_rdma_may_exceed_quotas(void);
u32 rust_rdma_responsible_user(void);
u64 rust_rdma_vma_offset(struct vm_area_struct *vma);
int rust_rdma_mmap_page(struct ib_ucontext *context, struct vm_area_struct *vma, u64 address);
u16 rust_rdma_udp_port(u32 flow_label, u32 local_qp, u32 remote_qp);
int rust_rdma_hook_register(const struct nf_hook_ops *hook);
void rust_rdma_hook_unregister(const struct nf_hook_ops *hook);
bool rust_rdma_skb_roce_source(const struct sk_buff *skb, union ib_gid *source);
bool rust_rdma_skb_is_from_packet_socket(const struct sk_buff *skb);
bool rust_rdma_has_gid(struct ib_device *device, const union ib_gid *gid);
void rust_rdma_log_forgery(struct ib_device *device, const union ib_gid *source);

struct ib_umem *rust_rdma_umem_get(struct ib_device *device, u64 address, size_t size, int access);
struct ib_umem *rust_rdma_umem_get_dmabuf(struct ib_device *device, u64 offset, size_t size,
					  int file, int access);
size_t rust_rdma_umem_blocks(struct ib_umem *umem, struct ib_block_iter *iter, size_t size);
bool rust_rdma_umem_next_block(struct ib_block_iter *iter, u64 *address);
void rust_rdma_umem_write(struct ib_umem *umem, size_t offset, const void *data, size_t size);
void rust_rdma_set_max_segment(struct device *device, unsigned int size);

#endif
