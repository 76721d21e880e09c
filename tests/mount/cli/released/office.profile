# Every tunable of format 1, in the spellings that it allows.
format = 1
rsize = 12345
wsize = 8KiB
readahead = 1.5M
rcluster = off
wcluster = whole
wbuffer = 2k
rdepth = 7
wdepth = auto
stable = data
pagecache = off
blksize = 64K
cache_size = 1G
dirty_age = 2m

; The model
Link_RTT = "1.5ms"    # Measured on a Friday
link_bandwidth = 2.5 Gb/s
link_duplex = shared
link_mtu = 9000
link_overhead = 70
link_loss = 0.0001%
link_burst = 16
link_burst_loss = 0.002 %
link_timeout = 0.7
link_seed = 42
server_rpc_time = 80us
server_transfer_max = 32k
disk_sync_time = '2ms'
disk_seek_time = 500000ns
disk_read_rate = 6MB/s
disk_write_rate = 650k
