# An SCO client and a FreeBSD server on 10 Mb/s Ethernet, 1995.
format = 1

link_bandwidth = 10Mbit
link_duplex = shared
link_rtt = 1ms

# Fitted to the runs with bs=100k.
server_rpc_time = 2.3ms
disk_sync_time = 30.6ms
disk_write_rate = 650k/s
disk_read_rate = 4M/s
server_transfer_max = 8k

# One RPC at a time, and every WRITE stable.
rsize = 8k
wsize = 8k
rdepth = 1
wdepth = 1
readahead = 0
rcluster = on
wcluster = whole
wbuffer = 1k
stable = file
pagecache = off
prefetch = off
