/* SPDX-License-Identifier: GPL-2.0 */
/* The part of helpers.h that is for net.rs. */
#ifndef RUST_RDMA_NET_HELPERS_H
#define RUST_RDMA_NET_HELPERS_H

#include <linux/etherdevice.h>
#include <linux/ethtool.h>
#include <linux/filter.h>
#include <net/dcbnl.h>
#include <net/xdp.h>

/* What a receive buffer has before and after its frame. */
enum {
	RUST_RDMA_HEADROOM = XDP_PACKET_HEADROOM + NET_IP_ALIGN,
	RUST_RDMA_TAILROOM = SKB_DATA_ALIGN(sizeof(struct skb_shared_info)),
};

struct rust_rdma_queue {
	struct napi_struct napi;
	struct xdp_rxq_info rxq;
};

typedef int (*rust_rdma_poll)(struct napi_struct *, int);

void *rust_rdma_netdev_priv(struct net_device *netdev);
struct device *rust_rdma_netdev_parent(struct net_device *netdev);
void rust_rdma_netdev_init(struct net_device *netdev, struct device *parent,
			   const struct net_device_ops *ops, const struct ethtool_ops *ethtool,
			   const struct dcbnl_rtnl_ops *dcb, const u8 *mac, unsigned int max_mtu,
			   bool steers);
unsigned int rust_rdma_netdev_mtu(struct net_device *netdev);
void rust_rdma_netdev_set_mtu(struct net_device *netdev, unsigned int mtu);
const u8 *rust_rdma_netdev_mac(struct net_device *netdev);
bool rust_rdma_netdev_promiscuous(struct net_device *netdev);
bool rust_rdma_netdev_running(struct net_device *netdev);
void rust_rdma_tx_lock(struct net_device *netdev, unsigned int index);
void rust_rdma_tx_unlock(struct net_device *netdev, unsigned int index);
void rust_rdma_tx_set_room(struct net_device *netdev, unsigned int index, bool has_room);
unsigned int rust_rdma_this_cpu(void);
void rust_rdma_napi_add(struct net_device *netdev, struct napi_struct *napi, rust_rdma_poll poll);
struct net_device *rust_rdma_napi_netdev(struct napi_struct *napi);
void rust_rdma_napi_schedule(struct napi_struct *napi);
void rust_rdma_napi_kick(struct napi_struct *napi);
void rust_rdma_napi_receive(struct napi_struct *napi, struct sk_buff *skb);
int rust_rdma_rxq_register(struct rust_rdma_queue *queue, unsigned int index,
			   struct xsk_buff_pool *pool);
void rust_rdma_rxq_unregister(struct rust_rdma_queue *queue);
int rust_rdma_map(struct device *device, void *data, size_t length, bool to_device, u64 *address);
void rust_rdma_unmap(struct device *device, u64 address, size_t length, bool to_device);
void *rust_rdma_pages_alloc(size_t size);
void *rust_rdma_skb_data(struct sk_buff *skb, unsigned int *length);
unsigned int rust_rdma_skb_queue(struct sk_buff *skb);
void rust_rdma_skb_free(struct sk_buff *skb);
void rust_rdma_xdp_prepare(struct xdp_buff *xdp, struct rust_rdma_queue *queue, void *pages,
			   unsigned int size, unsigned int length);
u32 rust_rdma_xdp_run(struct bpf_prog *program, struct xdp_buff *xdp);
void rust_rdma_xdp_exception(struct net_device *netdev, struct bpf_prog *program, u32 action);
struct xdp_frame *rust_rdma_xdp_to_frame(struct xdp_buff *xdp);
void *rust_rdma_xdp_frame_data(struct xdp_frame *frame, unsigned int *length);
void rust_rdma_program_put(struct bpf_prog *program);
void rust_rdma_refuse_mtu(struct netlink_ext_ack *extack, unsigned int most);
int rust_rdma_pool_map(struct xsk_buff_pool *pool, struct device *device);
void rust_rdma_pool_unmap(struct xsk_buff_pool *pool);
unsigned int rust_rdma_pool_frame_size(struct xsk_buff_pool *pool);
struct xdp_buff *rust_rdma_pool_alloc(struct xsk_buff_pool *pool, u64 *address);
void rust_rdma_pool_free(struct xdp_buff *xdp);
void rust_rdma_pool_filled(struct xdp_buff *xdp, unsigned int length);
bool rust_rdma_pool_ask_wakeup(struct xsk_buff_pool *pool, bool lacks_buffers);
bool rust_rdma_pool_next_frame(struct xsk_buff_pool *pool, u64 *address, unsigned int *length);
void rust_rdma_pool_release(struct xsk_buff_pool *pool);
void rust_rdma_pool_sent(struct xsk_buff_pool *pool);

#endif
