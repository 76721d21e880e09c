# Linux 2.4.9 and NFSv3 to XFS on RAID 5, over 100 Mb/s Ethernet, 2001.
format = 1

link_bandwidth = 100Mbit
link_duplex = full
link_rtt = 200us

server_rpc_time = 100us
server_transfer_max = 32k
disk_write_rate = 6M/s      # Fitted to the block write.
disk_seek_time = 7.3ms      # Fitted to the seeks.
disk_sync_time = 12ms       # A seek and half a turn; not fitted.

# The test's file was far larger than the client's memory.
rsize = 8k
wsize = 8k
rdepth = 16
wdepth = 16
readahead = 128k
rcluster = auto
wcluster = on
stable = off
pagecache = off
cache_size = 32M
prefetch = off
