# SPDX-License-Identifier: BSD-2-Clause
#
# The core's clock, for Vivado, with `Divide` at 8. All that passes between it and Corundum's goes
# through a synchronizer or a crossing's memory.

set divider [get_cells -hierarchical core_clk_q_reg]
set source [get_pins -of_objects $divider -filter {REF_PIN_NAME == C}]
create_generated_clock -name riptide_core -divide_by 8 -source $source \
    [get_pins -of_objects $divider -filter {REF_PIN_NAME == Q}]
set_max_delay -datapath_only -from [get_clocks riptide_core] -to [get_clocks -of_objects $source] 3.0
set_max_delay -datapath_only -from [get_clocks -of_objects $source] -to [get_clocks riptide_core] 3.0
