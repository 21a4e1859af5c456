// SPDX-License-Identifier: GPL-2.0

#include <net/addrconf.h>

#include <linux/debugfs.h>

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

void rust_rdma_init_work(struct work_struct *work, work_func_t run)
{
	INIT_WORK(work, run);
}

void rust_rdma_queue_work(struct work_struct *work)
{
	queue_work(system_dfl_wq, work);
}

void rust_rdma_init_device(struct ib_device *device, struct device *parent, const u8 *mac)
{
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

struct ib_umem *rust_rdma_umem_get(struct ib_device *device, u64 address, size_t size, int access)
{
	return ib_umem_get_va(device, address, size, access);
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

void rust_rdma_set_max_segment(struct device *device, unsigned int size)
{
	dma_set_max_seg_size(device, size);
}

void *rust_rdma_netdev_priv(struct net_device *netdev)
{
	return netdev_priv(netdev);
}

struct device *rust_rdma_netdev_parent(struct net_device *netdev)
{
	return netdev->dev.parent;
}

void rust_rdma_netdev_init(struct net_device *netdev, struct device *parent,
			   const struct net_device_ops *ops, const struct ethtool_ops *ethtool,
			   const struct dcbnl_rtnl_ops *dcb, const u8 *mac, unsigned int max_mtu)
{
	SET_NETDEV_DEV(netdev, parent);
	netdev->netdev_ops = ops;
	netdev->ethtool_ops = ethtool;
#ifdef CONFIG_DCB
	netdev->dcbnl_ops = dcb;
#endif
	netdev->max_mtu = max_mtu;
	netdev->features |= NETIF_F_HIGHDMA;
	if (is_valid_ether_addr(mac))
		eth_hw_addr_set(netdev, mac);
	else
		eth_hw_addr_random(netdev);
	netif_carrier_off(netdev);
}

unsigned int rust_rdma_netdev_mtu(struct net_device *netdev)
{
	return READ_ONCE(netdev->mtu);
}

void rust_rdma_netdev_set_mtu(struct net_device *netdev, unsigned int mtu)
{
	WRITE_ONCE(netdev->mtu, mtu);
}

const u8 *rust_rdma_netdev_mac(struct net_device *netdev)
{
	return netdev->dev_addr;
}

bool rust_rdma_netdev_promiscuous(struct net_device *netdev)
{
	return netdev->flags & IFF_PROMISC;
}

bool rust_rdma_netdev_running(struct net_device *netdev)
{
	return netif_running(netdev);
}

void rust_rdma_netdev_set_queue(struct net_device *netdev, bool awake)
{
	if (awake)
		netif_wake_queue(netdev);
	else
		netif_stop_queue(netdev);
}

void rust_rdma_napi_add(struct net_device *netdev, struct napi_struct *napi,
			int (*poll)(struct napi_struct *, int))
{
	netif_napi_add(netdev, napi, poll);
}

struct net_device *rust_rdma_napi_netdev(struct napi_struct *napi)
{
	return napi->dev;
}

void rust_rdma_napi_schedule(struct napi_struct *napi)
{
	napi_schedule(napi);
}

/* Schedules from process context, where nothing else would run the softirq. */
void rust_rdma_napi_kick(struct napi_struct *napi)
{
	local_bh_disable();
	napi_schedule(napi);
	local_bh_enable();
}

void rust_rdma_napi_receive(struct napi_struct *napi, struct sk_buff *skb, unsigned int length)
{
	skb_put(skb, length);
	skb->protocol = eth_type_trans(skb, napi->dev);
	napi_gro_receive(napi, skb);
}

struct sk_buff *rust_rdma_skb_alloc(struct net_device *netdev, unsigned int length)
{
	return __netdev_alloc_skb_ip_align(netdev, length, GFP_ATOMIC | __GFP_NOWARN);
}

unsigned int rust_rdma_skb_length(struct sk_buff *skb)
{
	return skb_headlen(skb);
}

void rust_rdma_skb_free(struct sk_buff *skb)
{
	dev_consume_skb_any(skb);
}

int rust_rdma_skb_map(struct device *device, struct sk_buff *skb, size_t length, bool to_device,
		      u64 *address)
{
	dma_addr_t mapped = dma_map_single(device, skb->data, length,
					   to_device ? DMA_TO_DEVICE : DMA_FROM_DEVICE);

	*address = mapped;
	return dma_mapping_error(device, mapped);
}

void rust_rdma_skb_unmap(struct device *device, u64 address, size_t length, bool to_device)
{
	dma_unmap_single(device, address, length, to_device ? DMA_TO_DEVICE : DMA_FROM_DEVICE);
}
