/* SPDX-License-Identifier: GPL-2.0 */
/* The test parent's structures. They have only the fields that the bridge reads. */
#ifndef TEST_PARENT_H
#define TEST_PARENT_H

#include <linux/auxiliary_bus.h>
#include <linux/netdevice.h>

struct mqnic_if {
	struct net_device *ndev[1];
};

struct mqnic_dev {
	struct device *dev;
	struct mqnic_if *interface[1];
	u64 app_hw_regs_phys, app_hw_regs_size;
};

struct mqnic_adev {
	struct auxiliary_device adev;
	struct mqnic_dev *mdev;
};

#endif
