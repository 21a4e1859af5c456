// SPDX-License-Identifier: GPL-2.0

#include <net/addrconf.h>

#include <linux/debugfs.h>
#include <linux/udp.h>
#include <linux/user_namespace.h>

#include "helpers.h"

struct ib_device *rust_rdma_alloc_device(size_t size)
{
	return _ib_alloc_device(size, &init_net);
}

struct device *rust_rdma_device_of(struct ib_device *device)
{
	return &device->dev;
}

struct ib_device *rust_rdma_device_from(struct device *device)
{
	return rdma_device_to_ibdev(device);
}

void rust_rdma_init_attribute(struct device_attribute *attribute, const char *name,
			      rust_rdma_show show, rust_rdma_store store)
{
	sysfs_attr_init(&attribute->attr);
	attribute->attr.name = name;
	attribute->attr.mode = 0644;
	attribute->show = show;
	attribute->store = store;
}

void rust_rdma_init_group(struct attribute_group *group, const char *name, struct attribute **list)
{
	group->name = name;
	group->attrs = list;
}

ssize_t rust_rdma_emit(char *page, u32 value)
{
	return sysfs_emit(page, "%u\n", value);
}

static int source_show(struct seq_file *file, void *unused)
{
	int (**show)(void *, void *) = file->private;

	return (*show)(file, file->private);
}
DEFINE_SHOW_ATTRIBUTE(source);

void *rust_rdma_debugfs_create(const char *folder, const char *file, void *source)
{
	struct dentry *parent = debugfs_create_dir(folder, NULL);

	debugfs_create_file(file, 0400, parent, source, &source_fops);
	return parent;
}

void rust_rdma_debugfs_remove(void *folder)
{
	debugfs_remove(folder);
}

void rust_rdma_init_work(struct delayed_work *work, work_func_t run, void *class)
{
	static_assert(offsetof(struct delayed_work, work) == 0);

	INIT_DELAYED_WORK(work, run);
	lockdep_init_map(&work->work.lockdep_map, "rdma::Worker", class, 0);
}

void rust_rdma_queue_work(struct delayed_work *work)
{
	mod_delayed_work(system_dfl_wq, work, 0);
}

void rust_rdma_queue_later(struct delayed_work *work, u32 milliseconds)
{
	queue_delayed_work(system_dfl_wq, work, msecs_to_jiffies(milliseconds));
}

void rust_rdma_pci_set_handlers(void *driver, const struct pci_error_handlers *handlers,
				void (*shutdown)(struct pci_dev *))
{
	struct pci_driver *pci_driver = driver;

	pci_driver->err_handler = handlers;
	pci_driver->shutdown = shutdown;
}

void rust_rdma_init_device(struct ib_device *device, struct device *parent,
			   const struct net_device *netdev)
{
	const u8 *mac =
		is_zero_ether_addr(netdev->perm_addr) ? netdev->dev_addr : netdev->perm_addr;

	device->dev.parent = parent;
	addrconf_addr_eui48((u8 *)&device->node_guid, mac);
}

/* Fills in what a RoCE port takes from its net_device. */
void rust_rdma_query_link(struct ib_device *device, struct ib_port_attr *attr)
{
	struct net_device *netdev = ib_device_get_netdev(device, 1);

	attr->state = IB_PORT_DOWN;
	attr->phys_state = IB_PORT_PHYS_STATE_DISABLED;
	attr->active_mtu = IB_MTU_256;
	attr->active_speed = IB_SPEED_SDR;
	attr->active_width = IB_WIDTH_1X;
	if (!netdev)
		return;

	attr->state = ib_get_curr_port_state(netdev);
	if (attr->state == IB_PORT_ACTIVE)
		attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	else if (netif_running(netdev))
		attr->phys_state = IB_PORT_PHYS_STATE_POLLING;
	attr->active_mtu = max(IB_MTU_256, iboe_get_mtu(READ_ONCE(netdev->mtu)));
	dev_put(netdev);
	ib_get_eth_speed(device, 1, &attr->active_speed, &attr->active_width);
}

struct ib_ucontext *rust_rdma_udata_context(struct ib_udata *udata)
{
	return rdma_udata_to_uverbs_attr_bundle(udata)->context;
}

int rust_rdma_no_udata_io(struct ib_udata *udata)
{
	return ib_no_udata_io(udata);
}

bool rust_rdma_has_raw_cap(struct ib_udata *udata)
{
	return rdma_uattrs_has_raw_cap(rdma_udata_to_uverbs_attr_bundle(udata));
}

bool rust_rdma_may_exceed_quotas(void)
{
	return ns_capable_noaudit(&init_user_ns, CAP_SYS_RESOURCE);
}

u32 rust_rdma_responsible_user(void)
{
	kuid_t user = current_uid();

	for (struct user_namespace *ns = current_user_ns(); ns->parent; ns = ns->parent)
		user = ns->owner;
	return from_kuid(&init_user_ns, user);
}

u64 rust_rdma_vma_offset(struct vm_area_struct *vma)
{
	return (u64)vma->vm_pgoff << PAGE_SHIFT;
}

int rust_rdma_mmap_page(struct ib_ucontext *context, struct vm_area_struct *vma, u64 address)
{
	return rdma_user_mmap_io(context, vma, address >> PAGE_SHIFT, PAGE_SIZE,
				 pgprot_noncached(vma->vm_page_prot), NULL);
}

u16 rust_rdma_udp_port(u32 flow_label, u32 local_qp, u32 remote_qp)
{
	return rdma_get_udp_sport(flow_label, local_qp, remote_qp);
}

/* The interface keeps its hooks when it moves to another namespace, which RTNL holds off. */
int rust_rdma_hook_register(const struct nf_hook_ops *hook)
{
	int error;

	rtnl_lock();
	error = nf_register_net_hook(dev_net(hook->dev), hook);
	rtnl_unlock();
	return error;
}

/* Returns once the hook runs nowhere. */
void rust_rdma_hook_unregister(const struct nf_hook_ops *hook)
{
	rtnl_lock();
	nf_unregister_net_hook(dev_net(hook->dev), hook);
	synchronize_net();
	rtnl_unlock();
}

/* Whether a packet, or the one that it is the first fragment of, is UDP to the RoCE port. */
bool rust_rdma_skb_roce_source(const struct sk_buff *skb, union ib_gid *source)
{
	const struct udphdr *udp;
	struct flow_keys keys;
	struct udphdr copy;

	skb_flow_dissect_flow_keys(
		skb, &keys, FLOW_DISSECTOR_F_PARSE_1ST_FRAG | FLOW_DISSECTOR_F_STOP_BEFORE_ENCAP);
	if (keys.basic.ip_proto != IPPROTO_UDP ||
	    (keys.control.flags & (FLOW_DIS_IS_FRAGMENT | FLOW_DIS_FIRST_FRAG)) ==
		    FLOW_DIS_IS_FRAGMENT)
		return false;

	if (keys.control.addr_type == FLOW_DISSECTOR_KEY_IPV4_ADDRS)
		ipv6_addr_set_v4mapped(keys.addrs.v4addrs.src, &keys.addrs.v6addrs.src);
	memcpy(source, &keys.addrs.v6addrs.src, sizeof(*source));
	/* The dissector gives no fragment's ports. */
	udp = skb_header_pointer(skb, keys.control.thoff, sizeof(copy), &copy);
	return udp && udp->dest == htons(ROCE_V2_UDP_DPORT);
}

bool rust_rdma_skb_is_from_packet_socket(const struct sk_buff *skb)
{
	return skb->sk && skb->sk->sk_family == AF_PACKET;
}

bool rust_rdma_has_gid(struct ib_device *device, const union ib_gid *gid)
{
	const struct ib_gid_attr *entry =
		rdma_find_gid(device, gid, IB_GID_TYPE_ROCE_UDP_ENCAP, NULL);

	if (IS_ERR(entry))
		return false;
	rdma_put_gid_attr(entry);
	return true;
}

void rust_rdma_log_forgery(struct ib_device *device, const union ib_gid *source)
{
	ibdev_info_ratelimited(device, "dropped a socket's packet from %pI6c to the RoCE port\n",
			       source);
}

struct ib_umem *rust_rdma_umem_get(struct ib_device *device, u64 address, size_t size, int access)
{
	return ib_umem_get_va(device, address, size, access);
}

struct ib_umem *rust_rdma_umem_get_dmabuf(struct ib_device *device, u64 offset, size_t size,
					  int file, int access)
{
	struct ib_umem_dmabuf *pinned =
		ib_umem_dmabuf_get_pinned(device, offset, size, file, access);

	return IS_ERR(pinned) ? ERR_CAST(pinned) : &pinned->umem;
}

size_t rust_rdma_umem_blocks(struct ib_umem *umem, struct ib_block_iter *iter, size_t size)
{
	__rdma_umem_block_iter_start(iter, umem, size);
	return ib_umem_num_dma_blocks(umem, size);
}

bool rust_rdma_umem_next_block(struct ib_block_iter *iter, u64 *address)
{
	if (!__rdma_umem_block_iter_next(iter))
		return false;
	*address = rdma_block_iter_dma_address(iter);
	return true;
}

void rust_rdma_umem_write(struct ib_umem *umem, size_t offset, const void *data, size_t size)
{
	struct sg_table *table = &umem->sgt_append.sgt;

	if (!umem->is_dmabuf && umem->writable && size_add(offset, size) <= umem->length)
		sg_pcopy_from_buffer(table->sgl, table->orig_nents, data, size,
				     ib_umem_offset(umem) + offset);
}

void rust_rdma_set_max_segment(struct device *device, unsigned int size)
{
	dma_set_max_seg_size(device, size);
}
