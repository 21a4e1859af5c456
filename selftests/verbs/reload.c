// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Lives of the module. */
#include "harness.h"

/* Starts and ends with the module unloaded. */
TEST(reload, rounds_of_insmod_traffic_and_rmmod, WITHOUT_DEVICES)
{
	for (unsigned long round = 0; round < setting("ROUNDS", 1); round++) {
		struct host hosts[2];

		renew_time_limit();
		load_module();
		open_cards(hosts);
		check_cable(hosts);

		/* In turn after the process has let go, and with all its objects still there. */
		if (round % 2)
			unload_module();
		close_cards(hosts);
		if (round % 2 == 0)
			unload_module();
	}
}
