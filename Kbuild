# SPDX-License-Identifier: GPL-2.0
#
# riptide.ko is three crates, and the C helpers of one of them.

driver := drivers/infiniband/hw/riptide/riptide_driver
abi := rust/abi/riptide_abi
rdma := rust/rdma/rdma
bindings := rust/rdma/bindings_generated.rs

obj-m := riptide.o
riptide-y := $(driver).o $(abi).o $(rdma).o $(addprefix rust/rdma/,attachment.o helpers.o net_helpers.o)

RUSTFLAGS_$(abi).o := --emit=metadata=$(obj)/rust/abi/libriptide_abi.rmeta
RUSTFLAGS_$(rdma).o := --emit=metadata=$(obj)/rust/rdma/librdma.rmeta
RUSTFLAGS_$(driver).o := --extern riptide_abi --extern rdma -L $(obj)/rust/abi -L $(obj)/rust/rdma

$(obj)/$(driver).o: $(obj)/$(abi).o $(obj)/$(rdma).o
$(obj)/$(rdma).o: $(obj)/$(bindings)
export RUST_RDMA_BINDINGS := $(abspath $(obj)/$(bindings))

# bindgen uses libclang whatever the compiler, so it gets only the flags that
# decide what the headers declare and how structures are laid out.
bindgen_c_flags = $(NOSTDINC_FLAGS) $(LINUXINCLUDE) -include $(srctree)/include/linux/compiler_types.h \
	$(filter -D% -std=% -fms-% -fshort-wchar -funsigned-char -fcf-protection% -m64 -frandomize-layout%,\
		$(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS)) \
	-DMODULE -D__BINDGEN__ -DKBUILD_MODNAME='"riptide"' -O2 -w -fno-builtin -Wp,-MMD,$(depfile)

quiet_cmd_bindgen = BINDGEN $@
      cmd_bindgen = mkdir -p $(dir $@); $(BINDGEN) $< -o $@ --rust-target 1.85 --use-core \
	--ctypes-prefix ffi --with-derive-default --no-debug '.*' \
	$(foreach word,$(shell grep -v '^$(pound)' $(src)/rust/rdma/bindgen_parameters),'$(word)') \
	-- $(bindgen_c_flags)

targets += $(bindings)
clean-files += rust/abi/libriptide_abi.rmeta rust/rdma/librdma.rmeta
$(obj)/$(bindings): $(src)/rust/rdma/helpers.h $(src)/rust/rdma/bindgen_parameters FORCE
	$(call if_changed_dep,bindgen)
