# SPDX-License-Identifier: BSD-2-Clause
#
# usage: vivado -mode batch -source hw/shells/u280/build.tcl [-tclargs NAME=VALUE...]
#
# Writes build/u280/riptide.bit and its reports, or fails if timing is not met. The names are those
# of `options`. This script has never been run by Vivado.

array set options {mac 02:00:00:00:00:01 qps 1024 divide 8 pci_id 1234:7270}
array set forms {
    mac {^[[:xdigit:]]{2}(:[[:xdigit:]]{2}){5}$}
    qps {^(16|32|64|128|256|512|1024|2048|4096|8192|16384|32768)$}
    divide {^[1-8]$}
    pci_id {^[[:xdigit:]]{4}:[[:xdigit:]]{4}$}
}
foreach argument $argv {
    lassign [split $argument =] name value
    if {![info exists forms($name)] || ![regexp $forms($name) $value]} {
        error "$argument is not like any of these: [array get options]"
    }
    set options($name) $value
}
lassign [split $options(pci_id) :] vendor device

set here [file dirname [file normalize [info script]]]
set output [file normalize $here/../../../build/u280]
create_project -force -part xcu280-fsvh2892-2L-e riptide $output

foreach list [list $here/../../rtl/riptide.f $here/../shells.f $here/../pcie/pcie.f] {
    set channel [open $list]
    foreach name [regexp -all -inline -line {^[\w/]+\.sv$} [read $channel]] {
        read_verilog -sv [list [file join [file dirname $list] $name]]
    }
    close $channel
}
read_verilog -sv [list $here/riptide_u280.sv]
read_xdc [list $here/u280.xdc]
set_property PROCESSING_ORDER LATE [get_files u280.xdc]

proc make_ip {name module settings} {
    create_ip -vendor xilinx.com -library ip -name $name -module_name $module
    set properties {}
    foreach {key value} $settings {lappend properties CONFIG.$key $value}
    set_property -dict $properties [get_ips $module]
    generate_target synthesis [get_ips $module]
    synth_ip [get_ips $module]
}

# riptide_pcie_pkg.sv says what the BARs hold. The table's size is given less one.
make_ip pcie4c_uscale_plus riptide_u280_pcie [list vendor_id $vendor PF0_DEVICE_ID $device {*}{
    mode_selection Advanced
    PL_LINK_CAP_MAX_LINK_SPEED 8.0_GT/s
    PL_LINK_CAP_MAX_LINK_WIDTH X16
    en_gt_selection true
    select_quad GTY_Quad_227
    axisten_if_width 512_bit
    axisten_freq 250
    axisten_if_enable_client_tag true
    extended_tag_field true
    AXISTEN_IF_EXT_512_CQ_STRADDLE false
    AXISTEN_IF_EXT_512_RQ_STRADDLE false
    AXISTEN_IF_EXT_512_RC_STRADDLE false
    AXISTEN_IF_EXT_512_RC_4TLP_STRADDLE false
    pf0_dev_cap_max_payload 512_bytes
    PF0_Use_Class_Code_Lookup_Assistant false
    PF0_CLASS_CODE 020000
    pf0_bar0_64bit true
    pf0_bar0_scale Megabytes
    pf0_bar0_size 1
    pf0_bar2_enabled true
    pf0_bar2_64bit true
    pf0_bar2_scale Kilobytes
    pf0_bar2_size 4
    pf0_msi_enabled false
    pf0_msix_enabled true
    MSI_X_OPTIONS MSI-X_External
    PF0_MSIX_CAP_TABLE_SIZE 007
    PF0_MSIX_CAP_TABLE_BIR BAR_3:2
    PF0_MSIX_CAP_TABLE_OFFSET 00000000
    PF0_MSIX_CAP_PBA_BIR BAR_3:2
    PF0_MSIX_CAP_PBA_OFFSET 00000800
}]

# The core sends and honours PAUSE frames itself.
make_ip cmac_usplus riptide_u280_mac {
    CMAC_CAUI4_MODE 1
    NUM_LANES 4x25
    USER_INTERFACE AXIS
    GT_REF_CLK_FREQ 161.1328125
    GT_DRP_CLK 100
    CMAC_CORE_SELECT CMACE4_X0Y6
    GT_GROUP_SELECT X0Y40~X0Y43
    INCLUDE_RS_FEC 1
    TX_FLOW_CONTROL 0
    RX_FLOW_CONTROL 0
}

synth_design -top riptide_u280 -verilog_define SYNTHESIS \
    -include_dirs [list $here/../common $here/../pcie] \
    -generic MacAddress=48'h[string map {: {}} $options(mac)] \
    -generic Qps=$options(qps) -generic Divide=$options(divide)
opt_design
place_design
phys_opt_design
route_design
report_utilization -hierarchical -file $output/utilization.txt
report_timing_summary -file $output/timing.txt
report_cdc -file $output/crossings.txt
foreach check {-setup -hold} {
    if {[get_property SLACK [get_timing_paths $check]] < 0} {
        error "timing is not met: see $output/timing.txt"
    }
}
write_bitstream -force $output/riptide.bit
