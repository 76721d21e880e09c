# A diskless Sun 3/50 and a Sun 4/280 server on 10 Mb/s Ethernet, 1989.
format = 1

link_bandwidth = 10Mbit
link_duplex = shared
link_rtt = 6ms              # Fitted; mostly the client's protocol stack.

server_rpc_time = 1ms
disk_sync_time = 50ms       # Three turns at 3,600 rpm: data, indirect block, inode.
disk_write_rate = 500k/s    # Fitted.
server_transfer_max = 8k

# The client read ahead, but one CPU did both the protocol and the reader's work. Leaving
# readahead out charges the reader for each RPC, as that CPU did.
rsize = 8k
wsize = 8k
rdepth = 1
wdepth = 1
readahead = 0
rcluster = on
wcluster = on
stable = file
pagecache = off
prefetch = off
