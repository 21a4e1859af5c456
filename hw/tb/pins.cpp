// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verilated core behind a C interface, for src/pins.rs. It sets pins, and clocks. */
#include <cstdint>
#include <cstring>

#include "Vriptide_card.h"
#if VM_COVERAGE
#include "verilated_cov.h"
#endif
#if VM_TRACE
#include "verilated_fst_c.h"
#endif

/* Each list is in the order of its structure in src/pins.rs. */
/* clang-format off */
#define INPUTS(X) \
	X(rst) X(tick) X(mac) X(link_up) X(bus_valid) X(bus_write) X(bus_address) X(bus_data) \
	X(reply_ready) X(dma_ready) X(completion_valid) X(completion_tag) X(completion_offset) \
	X(completion_bytes) X(completion_last) X(completion_failed) X(interrupt_ready) X(rx_valid) \
	X(rx_bytes) X(rx_last) X(tx_ready) X(fabric_stalls)
#define OUTPUTS(X) \
	X(bus_ready) X(reply_valid) X(reply_data) X(dma_valid) X(dma_write) X(dma_address) \
	X(dma_length) X(dma_tag) X(dma_last) X(interrupt_valid) X(interrupt_vector) X(rx_ready) \
	X(tx_valid) X(tx_bytes) X(tx_last) X(busy) X(has_alarm) X(alarm) X(fabric_ends)
/* clang-format on */

#define DECLARE(name) uint64_t name;
#define DRIVE(name) top.name##_i = in->name;
#define SAMPLE(name) out->name = top.name##_o;

struct inputs {
	INPUTS(DECLARE)
	uint8_t completion_data[64], rx_data[64];
};

struct outputs {
	OUTPUTS(DECLARE)
	uint8_t dma_data[64], tx_data[64];
};

/* What reset does not reach starts random, as it might in a chip. */
struct scrambled : VerilatedContext {
	explicit scrambled(int seed)
	{
		randReset(2);
		randSeed(seed);
	}
};

struct core {
	scrambled context;
	Vriptide_card top{ &context };
#if VM_TRACE
	VerilatedFstC waveform;
#endif
};

static void edge(core *self, bool level)
{
	self->top.clk_i = level;
	self->top.eval();
	self->context.timeInc(2000);
#if VM_TRACE
	self->waveform.dump(self->context.time());
#endif
}

#pragma GCC visibility push(default)
extern "C" {

size_t riptide_beat_bytes()
{
	return sizeof(Vriptide_card::tx_data_o);
}

/* `waveform` may be null. Only a build with tracing writes one. */
core *riptide_open([[maybe_unused]] const char *waveform, int seed)
{
	auto *self = new core{ scrambled(seed) };
#if VM_TRACE
	self->context.traceEverOn(true);
	self->top.trace(&self->waveform, 99);
	if (waveform)
		self->waveform.open(waveform);
#endif
	return self;
}

/* The outputs are those just before the rising edge. */
void riptide_cycle(core *self, const inputs *in, outputs *out)
{
	Vriptide_card &top = self->top;

	Verilated::threadContextp(&self->context);
	INPUTS(DRIVE)
	memcpy(&top.completion_data_i, in->completion_data, riptide_beat_bytes());
	memcpy(&top.rx_data_i, in->rx_data, riptide_beat_bytes());
	edge(self, false);
	OUTPUTS(SAMPLE)
	memcpy(out->dma_data, &top.dma_data_o, riptide_beat_bytes());
	memcpy(out->tx_data, &top.tx_data_o, riptide_beat_bytes());
	edge(self, true);
}

/* `coverage` may be null. Only a build with coverage writes it. */
void riptide_close(core *self, [[maybe_unused]] const char *coverage)
{
	Verilated::threadContextp(&self->context);
	self->top.final();
#if VM_COVERAGE
	if (coverage)
		self->context.coveragep()->write(coverage);
#endif
#if VM_TRACE
	self->waveform.close();
#endif
	delete self;
}
}
#pragma GCC visibility pop
