// The smallest core that is still a NIC of its own. It is without flows, congestion control, pauses,
// streams and steering.
-DRIPTIDE_SMALL_BUFFERS
-GBytes=8
-GQps=16
-GCqs=16
-GSrqs=8
-GKeys=16
-GHandles=16
-GContexts=16
-GRecordBlocks=16
-GWithout=15872
