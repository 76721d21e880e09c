# Linux 2.2.5 and a Sun Ultra 60 on 100 Mb/s Ethernet, 1999: NFSv3 over UDP.
# Down to the last block, this is the same as linux-1999-v2.
format = 1

link_bandwidth = 100Mbit
link_duplex = shared
link_rtt = 200us

# Calibrated to the slow NFSv3 read. A reply of 8k has 6 fragments, and one of 32k has 23.
link_burst = 8
link_burst_loss = 0.58%
link_timeout = 700ms

# Fitted to the other three times.
server_rpc_time = 250us
disk_sync_time = 2.45ms
disk_write_rate = 5M/s

rdepth = 1
wdepth = 1
readahead = 0
rcluster = on
wcluster = on
pagecache = off

server_transfer_max = 32k
rsize = 32k
wsize = 32k
stable = off
prefetch = off
