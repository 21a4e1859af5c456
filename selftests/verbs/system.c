// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Talking to the kernel without libibverbs. */
#include <fcntl.h>
#include <rdma/ib_user_verbs.h>

#include "harness.h"

#define NOBODY 65534

uint64_t last_response[16];

int try_write(const char *path, const char *text)
{
	int file = open(path, O_WRONLY), error;

	if (file < 0)
		fail(__FILE__, __LINE__, "%s: %m", path);
	error = write(file, text, strlen(text)) < 0 ? errno : 0;
	CHECK(!close(file));
	return error;
}

uint64_t read_number(const char *path, const char *label)
{
	int file = open(path, O_RDONLY);
	char text[4096] = "", *found;

	CHECK(file >= 0 && read(file, text, sizeof(text) - 1) > 0 && !close(file));
	found = strstr(text, label);
	CHECK(found);
	return strtoull(found + strlen(label), NULL, 10);
}

unsigned long setting(const char *name, unsigned long fallback)
{
	const char *text = getenv(name);
	unsigned long value;
	char *end;

	if (!text)
		return fallback;
	value = strtoul(text, &end, 10);
	if (*end || !value)
		fail(__FILE__, __LINE__, "%s must be a positive number, not `%s`", name, text);
	return value;
}

void become_ordinary_user(void)
{
	CHECK(!setgid(NOBODY) && !setuid(NOBODY));
}

/* Sends the kernel a command whose response, if it has one, goes to `last_response`. Gives an
 * errno. */
int send_command(int file, uint32_t number, const void *core, size_t core_size, const void *private,
		 size_t size)
{
	uint64_t address = (uintptr_t)last_response;
	struct ib_uverbs_cmd_hdr header = { number,
					    (uint16_t)((sizeof(header) + core_size + size) / 4),
					    sizeof(last_response) / 4 };
	char message[256];

	memcpy(message, &header, sizeof(header));
	memcpy(message + sizeof(header), core, core_size);
	if (number != IB_USER_VERBS_CMD_MODIFY_SRQ)
		memcpy(message + sizeof(header), &address, sizeof(address));
	memcpy(message + sizeof(header) + core_size, private, size);
	return write(file, message, header.in_words * 4UL) < 0 ? errno : 0;
}
