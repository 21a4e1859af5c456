// The application block. It comes after the core's list and the shells'.
+incdir+.
riptide_corundum_ram.sv
riptide_corundum_reader.sv
riptide_corundum_writer.sv
riptide_corundum_host.sv
riptide_corundum_sort.sv
mqnic_app_block.sv
